"""One generation of a space at run time: its embedder, backlog worker and vector index."""

import asyncio
from collections.abc import Sequence

from woodfrog.errors import Reason
from woodfrog.settings import MemorySettings
from woodfrog_memory import outages
from woodfrog_memory.index.follower import Follower
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings.generations import Generation
from woodfrog_memory.ledger.store import Store
from woodfrog_memory.model import records
from woodfrog_memory.model.recovery import Outage
from woodfrog_memory.spaces.backlog_worker import BacklogWorker
from woodfrog_memory.spaces.embedder_link import Link


class ActiveGeneration:
    """A generation that is not bound to a model yet has neither a worker nor an index."""

    def __init__(
        self,
        database: Database,
        settings: MemorySettings,
        store: Store,
        generation: Generation,
        links: Sequence[Link],
    ) -> None:
        self.generation, self._links = generation, links
        self._report = outages.reporter("embedder", space=generation.space)
        self._outage: Outage | None = None
        self.index: Follower | None = None
        self._worker: BacklogWorker | None = None
        if generation.model:
            self.index = Follower(database, settings, store, generation)
            self._worker = BacklogWorker(
                database, settings, generation.key, generation.model, self.link, self.index.wake
            )

    async def run(self) -> None:
        if self.index and self._worker:
            async with asyncio.TaskGroup() as parts:
                parts.create_task(self.index.run())
                parts.create_task(self._worker.run())

    @property
    def position(self) -> int | None:
        """How far its index has followed the log, or None if that index cannot be searched."""
        return self.index.position if self.index else 0  # unbound, it has no vectors to follow

    def wake(self, awaited: Sequence[int] = ()) -> None:
        """The ledger has changed. A caller is waiting on the memories `awaited`."""
        if self.index and self._worker:
            self.index.wake()
            self._worker.wake(awaited)

    def link(self) -> Link | None:
        """A working embedder with this generation's model. No other model's vectors get in."""
        model = self.generation.model
        for link in self._links:
            if model and (ready := link.recovery.backend) and ready.serves(model):
                return link
        return None

    def why_no_link(self) -> Outage:
        generation = self.generation
        # Links are in order of configuration, so a move's embedder is the last.
        link = self._links[0 if generation.live else -1]
        ready, since = link.recovery.backend, self._outage.since if self._outage else records.now()
        if ready is None:
            outage = link.recovery.why_not()
            return Outage(outage.reason, outage.message, min(since, outage.since))
        if generation.model is None:
            return Outage(Reason.EMBEDDER_LOADING, "the space is being bound to its model", since)
        bound, served = generation.model, ready.model
        return Outage(
            Reason.MODEL_MISMATCH,
            f"the space {generation.space!r} is bound to {bound.name} ({bound.fingerprint[:12]}), "
            f"but the embedder at {link.address} serves another model, {served.name} "
            f"({served.fingerprint[:12]}). Bring the first back, or run `woodfrog reindex` to "
            "move to the second.",
            since,
        )

    def observe(self) -> None:
        """Tell the log and the metrics if the embedder has come or gone."""
        if not any(link.recovery.backend or link.recovery.outage for link in self._links):
            return  # the first probe is still out
        before, self._outage = self._outage, None if self.link() else self.why_no_link()
        if (before and before.reason) != (self._outage and self._outage.reason):
            self._report(self._outage)
            self.wake()

    def succeed(self, unbound: "ActiveGeneration") -> None:
        """Carry on the outage of the generation that this replaces, so that its end is reported."""
        self._report, self._outage = unbound._report, unbound._outage
