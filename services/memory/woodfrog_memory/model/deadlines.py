"""How long a request may wait on something else."""

import time
from dataclasses import dataclass

# Guessed: the time to keep in reserve for a keyword search or a commit, and for sending the reply.
_RESERVE_SECONDS, _RESERVE_SHARE = 0.05, 0.25


@dataclass(frozen=True)
class Deadline:
    """A caller's deadline on the monotonic clock, less the time needed to answer it."""

    at: float = float("inf")

    @classmethod
    def leaving_time_to_answer(cls, remaining: float | None) -> "Deadline":
        if remaining is None:
            return cls()
        reserve = min(1.0, max(_RESERVE_SECONDS, remaining * _RESERVE_SHARE))
        return cls(time.monotonic() + remaining - reserve)

    def shrink(self, seconds: float) -> float:
        """Shorten a wait of `seconds`, if need be, so that it ends by the deadline."""
        return max(0.0, min(seconds, self.at - time.monotonic()))


#: For work that no caller is waiting on.
NO_DEADLINE = Deadline()
