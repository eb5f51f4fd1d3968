"""Turns repeated observations of one embedder into the summary that the policy decides on.

An *incarnation* is one run of an embedder's process or container, from its start to its exit. A
*look* is one round of observing. A load is *moving* while it reports progress or uses CPU or I/O.

Times are readings of a monotonic clock that the caller passes in. Uptime comes with each look, from
the operating system or the container status. If it rests on a wall clock, which may have jumped, it
counts only as far as a monotonic clock bears it out.
"""

from dataclasses import dataclass, replace
from datetime import datetime

#: Once an embedder has been ready for this long, earlier crashes no longer delay its next start.
STABLE_SECONDS = 600
# After a longer pause between looks (a frozen supervisor, a silent API server), the timers that
# lead to a restart are reset, because nobody saw what the embedder did meanwhile. Guessed.
_GAP_SECONDS = 15
# Answering probes costs a stuck embedder a little CPU and I/O, which must not pass for progress.
# The rates are guessed, several times above what an idle embedder was measured to use.
_BUSY_CPU_SHARE = 0.02
_BUSY_BYTES_PER_SECOND = 16 << 10


@dataclass(frozen=True)
class Usage:
    """What a process has used since it started."""

    cpu_seconds: float
    io_bytes: int


@dataclass(frozen=True)
class Exit:
    time: datetime
    #: The exit code, or minus the signal's number. None if it was not this supervisor's child.
    code: int | None
    log_lines: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Instance:
    """One embedder as its driver sees it, from outside."""

    name: str
    #: Identifies its latest process or container, even one that has ended. Empty if none has run.
    incarnation: str = ""
    running: bool = False
    uptime: float | None = None
    #: That uptime is the difference of two wall-clock readings, so it may be wrong by any amount.
    by_wall_clock: bool = False
    usage: Usage | None = None
    address: str | None = None
    pid: int = 0
    #: It was started by another version, or with other settings, than its successor would be.
    outdated: bool = False
    last_exit: Exit | None = None
    #: A pod's UID and resource version, which a delete must match.
    revision: tuple[str, str] = ("", "")
    #: Its pod is being deleted, and has this many seconds in all to end. None: it is not.
    grace: float | None = None


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What an embedder last said of itself, and how its last real embedding went."""

    #: Empty if it does not answer.
    phase: str = ""
    progress: str = ""
    downloaded_bytes: int = 0
    model: str = ""
    runtime: str = ""
    #: By its own monotonic clock. Zero if it does not say.
    uptime: float = 0
    #: Why it gives no embeddings. Empty if it gives them, or has not been asked yet.
    failure: str = ""
    #: OVERLOADED or a PROVIDER_* reason, if the failure is one that a restart cannot cure.
    excuse: str = ""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """All that the policy knows of one embedder."""

    incarnation: str = ""
    running: bool = False
    uptime: float | None = None
    seen_at: float = 0
    was_ready: bool = False
    #: Since when it has given embeddings without a break.
    ready_since: float | None = None
    #: When its load last moved, or else when watching began. `step` and `usage` are from then.
    moved_at: float = 0
    step: tuple[str, str, int] | None = None
    #: None if its CPU and I/O cannot be seen. A quiet load then looks the same as a stuck one.
    usage: Usage | None = None
    failing_since: float | None = None
    failure: str = ""
    excuse: str = ""
    #: Exits since it was last stable, and when the latest was seen.
    exits: int = 0
    exited_at: float = 0
    #: How many loads in a row were restarted only for missing the start-up deadline.
    deadline_misses: int = 0


def advance(
    before: Observation, instance: Instance, answer: Answer, now: float, progress_window: float
) -> Observation:
    """`before`, brought up to date with one more look."""
    ended = len(ended_between(before, instance))
    seen = before
    if instance.incarnation != before.incarnation or not instance.running:
        seen = Observation(
            incarnation=instance.incarnation,
            moved_at=now,
            exits=before.exits + ended,
            exited_at=now if ended else before.exited_at,
            deadline_misses=before.deadline_misses,
        )
    elif now - before.seen_at > _GAP_SECONDS:
        seen = replace(before, moved_at=now, failing_since=None)
    uptime = _uptime(seen, instance, answer, now)
    seen = replace(seen, running=instance.running, uptime=uptime, seen_at=now)
    if not instance.running:
        return seen
    return _with_health(_with_movement(seen, instance.usage, answer, progress_window), answer)


def ended_between(before: Observation, instance: Instance) -> list[str]:
    """The incarnations that ended between two looks, including one that also began then."""
    is_new = instance.incarnation not in ("", before.incarnation)
    ended = []
    if before.running and (is_new or not instance.running):
        ended.append(before.incarnation)
    if is_new and not instance.running:
        ended.append(instance.incarnation)
    return ended


def _uptime(seen: Observation, instance: Instance, answer: Answer, now: float) -> float | None:
    """How long it has certainly run. No jump of a wall clock can raise or lower this."""
    if instance.uptime is None or not instance.by_wall_clock:
        return instance.uptime
    watched = 0 if seen.uptime is None else seen.uptime + now - seen.seen_at
    # Its own word is not enough either, since another embedder may be answering at its address.
    return max(watched, min(instance.uptime, answer.uptime))


def _with_movement(
    seen: Observation, usage: Usage | None, answer: Answer, window: float
) -> Observation:
    # Ceasing to answer, or answering again with the same step, does not count as progress.
    step = (answer.phase, answer.progress, answer.downloaded_bytes) if answer.phase else seen.step
    if usage and seen.usage:
        busy = (
            usage.cpu_seconds - seen.usage.cpu_seconds >= _BUSY_CPU_SHARE * window
            or usage.io_bytes - seen.usage.io_bytes >= _BUSY_BYTES_PER_SECOND * window
        )
    else:
        busy = usage != seen.usage
    if busy or step != seen.step:
        return replace(seen, moved_at=seen.seen_at, step=step, usage=usage)
    return seen


def _with_health(seen: Observation, answer: Answer) -> Observation:
    now = seen.seen_at
    seen = replace(seen, failure=answer.failure, excuse=answer.excuse)
    if answer.excuse:
        # Time spent waiting for a provider is not time spent stuck.
        seen = replace(seen, moved_at=now)
    if answer.phase == "ready":
        seen = replace(seen, was_ready=True, deadline_misses=0)
    if not seen.was_ready:
        return seen
    if answer.failure and not answer.excuse:
        since = now if seen.failing_since is None else seen.failing_since
        return replace(seen, failing_since=since, ready_since=None)
    since = now if seen.ready_since is None else seen.ready_since
    exits = 0 if now - since >= STABLE_SECONDS else seen.exits
    return replace(seen, failing_since=None, ready_since=since, exits=exits)
