"""The requests for a rebuild that have not been answered yet."""

import asyncio
from collections.abc import Sequence

from woodfrog_memory.index import faults
from woodfrog_memory.index.vector_index import BusyError

#: Its result is why the rebuild failed, or "" if it succeeded.
Request = asyncio.Future[str]


class Repairs:
    def __init__(self) -> None:
        self.pending: Sequence[Request] = ()

    def request(self) -> Request:
        request: Request = asyncio.get_running_loop().create_future()
        self.pending = (*self.pending, request)
        return request

    def succeed(self, requests: Sequence[Request]) -> None:
        """Answer the requests that were pending when a build began, now that it is live."""
        self._answer(requests, "")

    def fail(self, error: Exception) -> None:
        """Answer every request, unless the build only has to wait for another replica's."""
        if not isinstance(error, BusyError):
            self._answer(self.pending, faults.unavailable(error).message)

    def _answer(self, requests: Sequence[Request], failure: str) -> None:
        for request in requests:
            if not request.done():
                request.set_result(failure)
        self.pending = [request for request in self.pending if not request.done()]
