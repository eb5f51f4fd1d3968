"""The restart policy: one pure function, which the loop, Restart and the webhook all ask.

The first row that matches wins.

    not running                                       START    after the backoff
    younger than the minimum uptime, or age unknown   REFUSE
    never ready, inside the start-up deadline,
        and progressing, or progress is not visible   REFUSE
    overloaded, or its provider is refusing           KEEP     a restart cannot help
    never ready, past the deadline, but progressing   KEEP     overdue
    never ready, otherwise                            RESTART
    was ready, and embeddings have failed for long    RESTART
    otherwise                                         KEEP

KEEP allows a requested restart. REFUSE does not, and nothing overrides it.
"""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

from woodfrog_supervisor.observation import Observation


class Action(StrEnum):
    START = "start"
    REFUSE = "refuse"
    KEEP = "keep"
    RESTART = "restart"


class Why(StrEnum):
    """The stable reason codes of decisions."""

    NOT_RUNNING = "NOT_RUNNING"
    TOO_YOUNG = "TOO_YOUNG"
    UPTIME_UNKNOWN = "UPTIME_UNKNOWN"
    STILL_LOADING = "STILL_LOADING"
    OVERLOADED = "OVERLOADED"
    PROVIDER_REFUSING = "PROVIDER_REFUSING"
    OVERDUE = "OVERDUE"
    LOAD_STALLED = "LOAD_STALLED"
    DEADLINE_PASSED = "DEADLINE_PASSED"
    EMBEDDINGS_FAILED = "EMBEDDINGS_FAILED"
    EMBEDDINGS_FAILING = "EMBEDDINGS_FAILING"
    HEALTHY = "HEALTHY"


ACTIONS = {
    Why.NOT_RUNNING: Action.START,
    Why.TOO_YOUNG: Action.REFUSE,
    Why.UPTIME_UNKNOWN: Action.REFUSE,
    Why.STILL_LOADING: Action.REFUSE,
    Why.OVERLOADED: Action.KEEP,
    Why.PROVIDER_REFUSING: Action.KEEP,
    Why.OVERDUE: Action.KEEP,
    Why.LOAD_STALLED: Action.RESTART,
    Why.DEADLINE_PASSED: Action.RESTART,
    Why.EMBEDDINGS_FAILED: Action.RESTART,
    Why.EMBEDDINGS_FAILING: Action.KEEP,
    Why.HEALTHY: Action.KEEP,
}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The policy's durations, in seconds. The settings of the same names explain them."""

    min_uptime: float
    startup_deadline: float
    progress_window: float
    failure_window: float
    max_backoff: float


@dataclass(frozen=True)
class Decision:
    reason: Why
    message: str
    uptime: float | None = None
    #: Seconds until a refusal ends, or a start is due.
    wait: float | None = None

    @property
    def action(self) -> Action:
        return ACTIONS[self.reason]


def decide(rules: Rules, seen: Observation, now: float) -> Decision:
    """What to do with an embedder, and why."""
    if not seen.running:
        wait = max(0, seen.exited_at + _backoff(rules, seen.exits) - now)
        when = f"in {spell(math.ceil(wait))}" if wait else "now"
        return Decision(Why.NOT_RUNNING, f"It is not running; a start is due {when}.", wait=wait)
    if seen.uptime is None:
        return Decision(
            Why.UPTIME_UNKNOWN,
            f"Its uptime is unknown, so it may be younger than {spell(rules.min_uptime)}.",
        )

    def because(reason: Why, rest: str, wait: float | None = None) -> Decision:
        return Decision(reason, f"It has been up for {up} {rest}.", seen.uptime, wait)

    up = spell(seen.uptime)
    if seen.uptime < rules.min_uptime:
        wait = rules.min_uptime - seen.uptime
        return because(
            Why.TOO_YOUNG,
            f"and no embedder younger than {spell(rules.min_uptime)} is killed, since a restart "
            f"only begins its load again. Wait {spell(math.ceil(wait))}",
            wait,
        )

    deadline, still = startup_deadline(rules, seen), now - seen.moved_at
    moving, visible = still < rules.progress_window, seen.usage is not None
    if not seen.was_ready and seen.uptime < deadline and (moving or not visible):
        wait = deadline - seen.uptime
        return because(
            Why.STILL_LOADING,
            f"and is still loading, inside its start-up deadline of {spell(deadline)}. "
            f"Wait until it is ready, or {spell(math.ceil(wait))}",
            wait,
        )
    if seen.excuse == "OVERLOADED":
        return because(Why.OVERLOADED, "and is overloaded, which a restart cannot help")
    if seen.excuse:
        return because(
            Why.PROVIDER_REFUSING,
            f"and its provider is refusing ({seen.excuse}), which a restart cannot help",
        )
    if not seen.was_ready:
        late = f"and is not ready, past its start-up deadline of {spell(deadline)}"
        if moving:
            return because(Why.OVERDUE, f"{late}, but has not been seen to stall")
        if visible:
            return because(Why.LOAD_STALLED, f"and its load has not moved for {spell(still)}")
        return because(Why.DEADLINE_PASSED, f"{late}. The next gets {spell(2 * deadline)}")
    if seen.failing_since is not None:
        failing = now - seen.failing_since
        reason = Why.EMBEDDINGS_FAILING if failing < rules.failure_window else Why.EMBEDDINGS_FAILED
        return because(reason, f"and embeddings have failed for {spell(failing)}: {seen.failure}")
    return because(Why.HEALTHY, "and is ready")


def after_restart(seen: Observation, decision: Decision) -> Observation:
    """After a deliberate stop: clear the crash backoff, and count a missed deadline."""
    missed = decision.reason is Why.DEADLINE_PASSED
    return replace(seen, exits=0, deadline_misses=seen.deadline_misses + missed)


def startup_deadline(rules: Rules, seen: Observation) -> float:
    """It doubles with each miss, so that even the slowest load gets through in the end."""
    return math.ldexp(rules.startup_deadline, seen.deadline_misses)


def is_overdue(rules: Rules, seen: Observation) -> bool:
    return not seen.was_ready and (seen.uptime or 0) >= startup_deadline(rules, seen)


def spell(seconds: float) -> str:
    """A duration in its two largest units, such as "29 min 5 s"."""
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    parts = [(days, "d"), (hour, "h"), (minute, "min"), (second, "s")]
    first = next((at for at, (count, _) in enumerate(parts) if count), None)
    if first is None:
        return "0 s"
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count)


def _backoff(rules: Rules, exits: int) -> float:
    # The exponent is capped only because a crash loop may go on for ever.
    return min(rules.max_backoff, math.ldexp(1, min(exits - 1, 64))) if exits else 0
