"""Calls in both directions between the service and a process that it started, over one socket."""

import asyncio
import itertools
import pickle
from collections.abc import Awaitable, Callable
from typing import Any

import structlog

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.serving import logs

log = structlog.get_logger()

_SIZE_BYTES = 4


class ClosedError(Exception):
    """The other process has ended."""


class Channel:
    """`answer` handles the other side's calls. Its owner runs `serve`."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        answer: Callable[..., Awaitable[Any]],
    ) -> None:
        self._reader, self._writer, self._answer = reader, writer, answer
        self._numbers = itertools.count()
        # By number: this side's calls, and the other side's.
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}

    @property
    def load(self) -> int:
        """How many of this side's calls are under way."""
        return len(self._asked)

    @property
    def closed(self) -> bool:
        return self._writer.is_closing()

    async def call(self, *arguments: object) -> Any:
        """Cancelling it also cancels the work on the other side."""
        if self.closed:
            raise ClosedError
        number = next(self._numbers)
        self._asked[number] = reply = asyncio.get_running_loop().create_future()
        try:
            self._send("call", number, arguments)
            return await reply
        except asyncio.CancelledError:
            self._send("cancel", number, None)
            raise
        finally:
            del self._asked[number]

    async def serve(self) -> None:
        """Handle messages until the other side has gone."""
        try:
            while True:
                size = int.from_bytes(await self._reader.readexactly(_SIZE_BYTES))
                self._receive(*pickle.loads(await self._reader.readexactly(size)))
        except (EOFError, OSError):
            pass
        finally:
            self._writer.close()
            for task in self._answering.values():
                task.cancel()
            for reply in self._asked.values():
                if not reply.done():
                    reply.set_exception(ClosedError())

    def _receive(self, kind: str, number: int, body: Any) -> None:
        if kind == "call":
            self._answering[number] = task = asyncio.create_task(self._reply(number, body))
            task.add_done_callback(lambda _: self._answering.pop(number))
        elif kind == "cancel":
            if number in self._answering:
                self._answering[number].cancel()
        elif (reply := self._asked.get(number)) and not reply.done():
            if kind == "error":
                reply.set_exception(body)
            else:
                reply.set_result(body)

    async def _reply(self, number: int, arguments: tuple[Any, ...]) -> None:
        try:
            self._send("result", number, await self._answer(*arguments))
        except WoodfrogError as error:
            self._send("error", number, error)
        except Exception as error:  # noqa: BLE001 - it becomes the reply
            log.error("unexpected_fault", **logs.fault(error))
            why = f"unexpected {type(error).__name__}; the memory log has more"
            self._send("error", number, Reason.INTERNAL.error(why))

    def _send(self, kind: str, number: int, body: object) -> None:
        if not self.closed:
            data = pickle.dumps((kind, number, body))
            self._writer.write(len(data).to_bytes(_SIZE_BYTES) + data)
