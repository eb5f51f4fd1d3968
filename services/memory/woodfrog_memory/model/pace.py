"""Holds each quota to its requests a second.

A request at a rate of R costs 1/R seconds, and time pays that off. A quota may owe one second, so
it can spend a second's requests at once. Replicas tell each other what they have spent.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from woodfrog_memory.model.quotas import Quota

_BURST_SECONDS = 1.0
# Sums of 1/R are not exact, and must not cost a burst its last request.
_ROUNDING = 1e-6


class Pace:
    """Threads can share one."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._paid_at: dict[str, float] = {}
        self._untold: dict[str, float] = defaultdict(float)

    def spend(self, quotas: Iterable[Quota]) -> None:
        """Charge one request to each of these, or to none if one of them refuses."""
        costs = {each: 1 / rate for each in quotas if (rate := each.limits.requests_per_second)}
        with self._lock:
            now = self._clock()
            owed = {each: max(0, self._paid_at.get(each.prefix, now) - now) for each in costs}
            for quota, cost in costs.items():
                if (wait := owed[quota] - max(0, _BURST_SECONDS - cost)) > _ROUNDING:
                    raise quota.too_fast(wait)
            for quota, cost in costs.items():
                self._paid_at[quota.prefix] = now + owed[quota] + cost
                self._untold[quota.prefix] += cost

    def tell(self) -> dict[str, float]:
        """The seconds spent on each prefix since the last call. It forgets the debts now paid."""
        with self._lock:
            now, spent, self._untold = self._clock(), self._untold, defaultdict(float)
            self._paid_at = {prefix: at for prefix, at in self._paid_at.items() if at > now}
            return spent

    def hear(self, owed: Mapping[str, float]) -> None:
        """Learn what these prefixes owe for all that every replica has told."""
        with self._lock:
            now = self._clock()
            for prefix, seconds in owed.items():
                heard = now + seconds + self._untold.get(prefix, 0)
                self._paid_at[prefix] = max(heard, self._paid_at.get(prefix, heard))
