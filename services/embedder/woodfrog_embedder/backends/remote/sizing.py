"""How much text goes into one request. Pure: it is told how each request went.

Some servers, such as Ollama, embed one request at a time, so a query waits for the batch of
documents ahead of it. Batches are therefore sized to take about a set time. A distant provider
spends most of a request's time on the round trip, which a smaller batch would not shorten, so
that latency is allowed for on top.
"""

import math
import re
from collections import deque
from statistics import median_high, median_low

# A tokenizer reads a short English word as one token, and often needs one for each other character.
_TOKEN = re.compile(r"[A-Za-z]{1,8}|\S")
# Guessed: what any text costs a server, however short it is.
_TOKENS_PER_TEXT = 8
# About one window of English. The first request to a slow server must be small too.
_FIRST_BUDGET = 400
# After "too large", the size that was refused is reached again in about 15 requests.
_CEILING_GROWTH = 1.05
# The time of a smaller request is mostly overhead, and says little about the server's pace.
_TELLING_TOKENS = 64
# Waiting has failed this many times in a row before a rate limit is blamed on the request's size.
_RATE_LIMITS_IN_A_ROW = 3


def estimate_tokens(text: str) -> int:
    """Only proportions matter: the time of a request follows this far better than its bytes."""
    return len(_TOKEN.findall(text)) + _TOKENS_PER_TEXT


class Sizer:
    def __init__(self, target_seconds: float) -> None:
        self._target = target_seconds
        self._budget: float = _FIRST_BUDGET
        self._ceiling = math.inf
        self._latencies: deque[float] = deque(maxlen=3)
        self._fitted: deque[float] = deque(maxlen=3)
        self._rate_limits = 0

    @property
    def budget(self) -> int:
        """The estimated tokens that the next request may hold."""
        return int(min(self._budget, self._ceiling))

    def is_too_slow(self, tokens: int) -> bool:
        """Whether one window would take longer than a whole batch may.

        Cutting a window changes its vectors, so one slow request is not evidence enough.
        """
        known = bool(self._latencies) and len(self._fitted) > 1
        return known and tokens > median_high(self._fitted)

    def measured_latency(self, seconds: float) -> None:
        """A request for one word took this long, with no batch ahead of it."""
        self._latencies.append(seconds)

    def answered(self, tokens: int, seconds: float) -> None:
        """Shrink at once to what fits the time, or grow halfway to that and at most double.

        Growth is cautious because on a busy host one quick request is often luck.
        """
        fitting = self._fitting(tokens, seconds)
        if tokens >= _TELLING_TOKENS:
            self._fitted.append(fitting)
        if fitting < tokens:
            self._budget = min(self._budget, fitting)
        else:
            self._budget = max(self._budget, min((tokens + fitting) / 2, 2 * tokens))
        self._ceiling *= _CEILING_GROWTH
        self._rate_limits = 0

    def timed_out(self, tokens: int, seconds: float) -> None:
        self._budget = min(self._budget, self._fitting(tokens, seconds), tokens / 2)

    def too_large(self, tokens: int) -> None:
        """The provider said so. Its limit seldom changes, so the way back up is slow."""
        self._ceiling = min(self._ceiling, tokens / 2)

    def rate_limited(self, tokens: int) -> None:
        """Not every provider says when a request is larger than its limit for a whole minute."""
        self._rate_limits += 1
        if self._rate_limits >= _RATE_LIMITS_IN_A_ROW:
            self.too_large(tokens)

    def _fitting(self, tokens: int, seconds: float) -> float:
        """The tokens that would have been embedded in the time allowed, at this request's pace."""
        latency = median_low(self._latencies or [0.0])
        # A long round trip also varies by much, which must not be mistaken for a large batch.
        allowed = max(self._target, latency)
        return tokens * allowed / (seconds - latency) if seconds > latency else math.inf
