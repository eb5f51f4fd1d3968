"""What a provider's error means, and when it may be asked again.

Error bodies may quote the key or the text, so they are searched and never repeated.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from woodfrog.errors import Reason, WoodfrogError

_QUOTA = re.compile(r"quota|billing|credit|balance|payment|spend(ing)?[ _]limit", re.IGNORECASE)
# A rate limit's message may mention quota or billing too, as the way to raise it.
_RATE = re.compile(r"rate[ _-]?limit|per[ _]?(min|sec)", re.IGNORECASE)
_BAD_KEY = re.compile(r"api[ _]?key[ _](is )?(not valid|invalid|expired)", re.IGNORECASE)
# Ollama and llama.cpp may answer 500 for a text that is too long or whose vector is NaN.
_BAD_TEXT = re.compile(r"\bNaN\b|context length|too large to process")
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)
_FIRST_PAUSE_SECONDS, _LONGEST_RATE_PAUSE_SECONDS, _LONGEST_OUTAGE_PAUSE_SECONDS = 0.5, 30, 2
_LONGEST_RETRY_AFTER_SECONDS = 86400


def classify(status: int, body: str) -> Reason:
    """TEXT_REJECTED stands for anything that the request's texts may have caused."""
    spent = "insufficient_quota" in body or (_QUOTA.search(body) and not _RATE.search(body))
    if status == 402 or (status in (403, 429) and spent):
        return Reason.PROVIDER_QUOTA_SPENT
    if status == 429 or (status == 403 and _RATE.search(body)):
        return Reason.PROVIDER_RATE_LIMITED
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
        return Reason.PROVIDER_KEY_REJECTED
    if status in (400, 413, 422) or (status == 500 and _BAD_TEXT.search(body)):
        return Reason.TEXT_REJECTED
    return Reason.PROVIDER_UNAVAILABLE


def is_too_large(status: int, body: str) -> bool:
    """OpenAI answers so when one request has more tokens than it allows in a whole minute."""
    return status == 429 and bool(_TOO_LARGE.search(body))


def retry_after(headers: Mapping[str, str], now: datetime) -> float | None:
    """The seconds that Retry-After asks for, whether it is a number or a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        if not (until := _date(value)):
            return None
        # Our clock may differ from the provider's, so count from its Date header if it sent one.
        seconds = (until - (_date(headers.get("date", "")) or now)).total_seconds()
    return min(seconds, _LONGEST_RETRY_AFTER_SECONDS) if 0 < seconds < math.inf else None


def _date(value: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(value)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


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
