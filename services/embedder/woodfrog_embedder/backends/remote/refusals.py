"""A provider's refusal, and the pause that follows it."""

import math
from dataclasses import dataclass

from woodfrog.errors import Reason, WoodfrogError

_FIRST_PAUSE_SECONDS, _LONGEST_RATE_PAUSE_SECONDS, _LONGEST_OUTAGE_PAUSE_SECONDS = 0.5, 30, 2


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    message: str
    #: The pause that the provider asked for, in seconds.
    asked: float | None = None
    #: No answer came in time. The provider is down, or the request held too much.
    timed_out: bool = False
    #: The provider will never take a request of this size, however long we wait.
    too_large: bool = False


class Pause:
    """Keeps requests from a provider that has refused.

    Until the pause is over, every request fails with that refusal. Then one trial request goes
    through, and the others still fail until it has been answered.
    """

    def __init__(self, slow_interval: float) -> None:
        self._slow_interval = slow_interval
        self.refusal: Refusal | None = None
        self._since = self._until = -math.inf
        self._backoff = _FIRST_PAUSE_SECONDS
        self._trying = False

    def begin(self, now: float) -> bool:
        """Call before each request. It raises the refusal if the request may not go.

        It returns True for the trial request that follows a pause, which must call `end_trial`.
        """
        if not self.refusal:
            return False
        if now < self._until or self._trying:
            raise self.error(self.refusal, now)
        self._trying = True
        return True

    def end_trial(self) -> None:
        self._trying = False

    def answered(self, sent_at: float) -> None:
        # A request that was sent before the refusal does not show that the refusal has ended.
        if sent_at > self._since:
            self.refusal, self._backoff = None, _FIRST_PAUSE_SECONDS

    def refused(self, refusal: Refusal, now: float) -> WoodfrogError:
        if refusal.reason in (Reason.PROVIDER_KEY_REJECTED, Reason.PROVIDER_QUOTA_SPENT):
            seconds = max(self._slow_interval, refusal.asked or 0)
        elif refusal.reason is Reason.PROVIDER_RATE_LIMITED:
            seconds = refusal.asked or self._backoff
        else:
            seconds = refusal.asked or min(self._backoff, _LONGEST_OUTAGE_PAUSE_SECONDS)
        self._backoff = min(2 * self._backoff, _LONGEST_RATE_PAUSE_SECONDS)
        self.refusal, self._since, self._until = refusal, now, max(self._until, now + seconds)
        return self.error(refusal, now)

    def error(self, refusal: Refusal, now: float) -> WoodfrogError:
        wait = self._until - now if now < self._until else _FIRST_PAUSE_SECONDS
        return refusal.reason.error(refusal.message, retry_after=wait)
