"""The thin shell around the policy: look, ask it, record the answer, act.

Every kill goes through `_carry_out`, one at a time, on a verdict made from a fresh look.
"""

import asyncio
import collections
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace

import structlog

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import SupervisorSettings
from woodfrog_supervisor import journal, metrics, observation, policy
from woodfrog_supervisor.drivers import Driver
from woodfrog_supervisor.journal import Entry, Journal, Note, Trigger
from woodfrog_supervisor.observation import Answer, Exit, Instance, Observation
from woodfrog_supervisor.policy import Action, Decision
from woodfrog_supervisor.prober import Prober

log = structlog.get_logger()

# All guessed. An interpreter needs a moment to open its port; a deleted pod's name comes back.
_BOOT_SECONDS = 10
_FORGET_SECONDS = 600
_RETRY_SECONDS = 1


@dataclass
class Watched:
    """One embedder, across its incarnations."""

    instance: Instance
    seen: Observation
    last_exit: Exit | None = None
    prober: Prober | None = None
    answer: Answer = field(default_factory=Answer)
    verdict: Entry = field(init=False)
    #: The incarnation and reason of the last verdict that the loop recorded.
    recorded: tuple[str, str] | None = None
    listed_at: float = 0

    @property
    def phase(self) -> str:
        if not self.instance.running:
            return "stopped"
        booting = self.seen.step is None and (self.instance.uptime or 0) < _BOOT_SECONDS
        return self.answer.phase or ("loading" if booting else "unresponsive")


class Supervisor:
    def __init__(self, settings: SupervisorSettings, driver: Driver, book: Journal) -> None:
        self._settings, self._driver, self.journal = settings, driver, book
        self.rules = policy.Rules(
            min_uptime=settings.min_uptime,
            startup_deadline=settings.startup_deadline,
            progress_window=settings.progress_window,
            failure_window=settings.failure_window,
            # A platform that starts embedders itself has a backoff of its own.
            max_backoff=settings.max_backoff if driver.starts else 0,
        )
        #: Those that the driver listed last time.
        self.embedders: dict[str, Watched] = {}
        self._known: dict[str, Watched] = {}
        self._has_looked = False
        self._looking, self._acting = asyncio.Lock(), asyncio.Lock()
        self._unannounced: collections.deque[tuple[Instance, Entry]] = collections.deque(maxlen=100)
        self._problems: dict[str, str] = {}

    @property
    def error(self) -> str:
        """What it cannot do now."""
        return "; ".join(dict.fromkeys(self._problems.values()))

    async def adopt(self) -> None:
        """Take a first look, so that the first status already describes what is running."""
        with self._reporting("look"):
            await self.look()
            probers = [each.prober for each in self.embedders.values() if each.prober]
            await asyncio.gather(*(prober.asked.wait() for prober in probers))
            await self.look()

    async def repeat(self, step: Callable[[], Awaitable[object]], name: str) -> None:
        """Take one kind of step for ever. While it fails, the status and a metric say so."""
        while True:
            with self._reporting(name):
                await step()
            await asyncio.sleep(_RETRY_SECONDS if name in self._problems else self._driver.interval)

    async def look(self) -> None:
        """Bring every observation and verdict up to date."""
        async with self._looking:
            instances = await asyncio.to_thread(self._driver.observe)
            now, listed = time.monotonic(), {instance.name: instance for instance in instances}
            for name, instance in listed.items():
                watched = self._known.get(name) or self._meet(instance, now)
                watched.listed_at = now
                self._update(watched, instance, now)
                self._judge(watched, now)
                self._known[name] = watched
            for name in self._known.keys() - listed.keys():
                gone = self._known[name]
                self._update(gone, replace(gone.instance, running=False), now)
                if now - gone.listed_at > _FORGET_SECONDS:
                    del self._known[name]
            self.embedders = {name: self._known[name] for name in listed}
            self._has_looked = True
            self._publish()

    async def act(self) -> None:
        """Carry out one verdict of the loop, if any calls for it."""
        if not self._due():
            return
        async with self._acting:
            await self.look()
            if watched := self._due():
                try:
                    await self._carry_out(watched)
                except WoodfrogError as error:
                    if error.reason != Reason.EMBEDDER_CHANGED:
                        raise
                    # Nothing failed: the next look judges whatever runs there now.
                    log.info("spared", embedder=watched.instance.name)

    async def announce(self) -> None:
        while self._unannounced:
            waiting = self._unannounced.popleft()
            try:
                await asyncio.to_thread(self._driver.announce, *waiting)
            except WoodfrogError:
                self._unannounced.append(waiting)
                raise

    async def restart(self, name: str, *, validate_only: bool) -> tuple[Entry, bool]:
        """The verdict on a requested restart, and whether an embedder was stopped."""
        if validate_only:
            return await self.ask(name, "request", record=False), False
        # A caller that hangs up must not leave the lock free while the kill goes on.
        return await asyncio.shield(self._restart(name))

    async def ask(self, name: str, trigger: Trigger, *, record: bool) -> Entry:
        """The verdict on one embedder, from a fresh look. It does not wait for a kill to end."""
        await self.look()
        watched = self._find(name)
        verdict = watched.verdict.model_copy(update={"trigger": trigger})
        if record:
            self._record(watched, verdict)
        return verdict

    async def close(self) -> None:
        for watched in self._known.values():
            if watched.prober:
                watched.prober.stop()
        with self._reporting("save"):
            await self.journal.save()

    async def _restart(self, name: str) -> tuple[Entry, bool]:
        async with self._acting:
            verdict = await self.ask(name, "request", record=True)
            if verdict.decision.action is Action.REFUSE:
                raise _refusal(verdict.embedder, verdict.decision)
            watched = self.embedders[verdict.embedder]
            if leaving := self._leaving():
                raise Reason.LOCKED.error(
                    f"{leaving} is being deleted, and embedders go one at a time", retry_after=5
                )
            was_running = watched.instance.running
            await self._carry_out(watched, requested=True)
            return verdict, was_running

    async def _carry_out(self, watched: Watched, *, requested: bool = False) -> None:
        # Read before any await, so that the instance is the one that the decision is about.
        judged, decision = watched.instance, watched.verdict.decision
        assert decision.action is not Action.REFUSE
        if requested or decision.action is Action.RESTART:
            await asyncio.to_thread(self._driver.stop, judged)
            try:
                await self.look()
            finally:
                watched.seen = policy.after_restart(watched.seen, decision)
        if self._driver.starts:
            await asyncio.to_thread(self._driver.start)
            await self.look()

    def _due(self) -> Watched | None:
        for watched in self.embedders.values():
            decision = watched.verdict.decision
            if decision.action is Action.START and self._driver.starts and not decision.wait:
                return watched
            if decision.action is Action.RESTART and not self._leaving():
                return watched
        return None

    def _leaving(self) -> str | None:
        return next((name for name, each in self.embedders.items() if each.instance.leaving), None)

    def _find(self, name: str) -> Watched:
        names = ", ".join(self.embedders) or "none"
        if not name and len(self.embedders) > 1:
            raise Reason.INVALID_ARGUMENT.error(f"name one of the embedders: {names}")
        if watched := self.embedders.get(name or next(iter(self.embedders), "")):
            return watched
        raise Reason.NOT_FOUND.error(f"no embedder is named {name[:253]!r}; there are: {names}")

    def _meet(self, instance: Instance, now: float) -> Watched:
        """Begin to watch. What is there at the first look is adopted, and was not seen to start."""
        if self._has_looked:
            return Watched(instance, Observation())
        seen = Observation(
            incarnation=instance.incarnation, running=instance.running, seen_at=now, moved_at=now
        )
        note = self.journal.notes.get(instance.name)
        if note and note.incarnation == instance.incarnation:
            seen = replace(seen, was_ready=note.was_ready, deadline_misses=note.deadline_misses)
            return Watched(instance, seen, note.last_exit)
        return Watched(instance, seen)

    def _update(self, watched: Watched, instance: Instance, now: float) -> None:
        before = watched.seen
        is_new = instance.incarnation not in ("", before.incarnation)
        address = instance.address if instance.running else None
        if watched.prober and (is_new or watched.prober.address != address):
            watched.prober.stop()
            watched.prober = None
        if address and not watched.prober:
            watched.prober = Prober(address, self._settings)

        watched.instance, watched.last_exit = instance, instance.last_exit or watched.last_exit
        watched.answer = watched.prober.answer() if watched.prober else Answer()
        watched.seen = observation.advance(
            before, instance, watched.answer, now, self.rules.progress_window
        )
        if is_new:
            metrics.STARTS.inc()
            log.info("embedder_started", embedder=instance.name, pid=instance.pid)
        for _ in observation.ended_between(before, instance):
            metrics.EXITS.inc()
            code = instance.last_exit.code if instance.last_exit else None
            log.warning("embedder_exited", embedder=instance.name, code=code)

    def _judge(self, watched: Watched, now: float) -> None:
        instance, decision = watched.instance, policy.decide(self.rules, watched.seen, now)
        watched.verdict = journal.entry(instance.name, "loop", decision)
        if decision.action is Action.KEEP and watched.prober and not watched.prober.asked.is_set():
            return  # An adopted embedder would go on record as overdue before it could answer.
        if watched.recorded != (instance.incarnation, decision.reason):
            watched.recorded = (instance.incarnation, decision.reason)
            self._record(watched, watched.verdict)

    def _record(self, watched: Watched, verdict: Entry) -> None:
        decision = verdict.decision
        self.journal.record(verdict)
        self._unannounced.append((watched.instance, verdict))
        metrics.DECISIONS.labels(decision.action, decision.reason).inc()
        log.info(
            "decision",
            embedder=verdict.embedder,
            trigger=verdict.trigger,
            action=decision.action.value,
            reason=decision.reason.value,
            message=decision.message,
        )

    def _publish(self) -> None:
        phases = collections.Counter(each.phase for each in self.embedders.values())
        for phase in metrics.PHASES:
            metrics.EMBEDDERS.labels(phase).set(phases[phase])
        overdue = [policy.is_overdue(self.rules, each.seen) for each in self.embedders.values()]
        metrics.OVERDUE.set(sum(overdue))
        self.journal.notes = {
            name: Note(
                incarnation=each.seen.incarnation,
                was_ready=each.seen.was_ready,
                deadline_misses=each.seen.deadline_misses,
                last_exit=each.last_exit,
            )
            for name, each in self._known.items()
        }

    @contextlib.contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
        except WoodfrogError as error:
            if self._problems.get(name) != error.message:
                log.error("step_failed", step=name, reason=error.reason, problem=error.message)
            self._problems[name] = error.message
        else:
            if self._problems.pop(name, None):
                log.info("step_recovered", step=name)
        metrics.OK.set(not self._problems)


def _refusal(name: str, decision: Decision) -> WoodfrogError:
    facts = {"uptime_seconds": decision.uptime, "wait_seconds": decision.wait}
    return Reason.RESTART_REFUSED.error(
        f"refusing to restart {name}. {decision.message}",
        retry_after=decision.wait,
        decision=decision.reason,
        **{key: f"{value:.1f}" for key, value in facts.items() if value is not None},
    )
