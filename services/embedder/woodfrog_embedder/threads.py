"""Threads for work that cannot be interrupted, and so must not hold up an exit."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_outcomes: list[Future[object]] = []


async def detached(name: str, work: Callable[[], T]) -> T:
    """Like asyncio.to_thread, but closing the event loop does not wait for it."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()
    _outcomes.append(outcome)  # type: ignore[arg-type]

    def main() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001 (raised in the awaiting task)
            outcome.set_exception(error)

    threading.Thread(target=main, name=name, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def still_running() -> bool:
    """Whether any is left, after a moment for those that were told to stop."""
    return bool(wait(_outcomes, timeout=0.2).not_done)
