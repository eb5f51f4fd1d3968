"""Keeps each generation in the ledger running, and moves spaces between models."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa
import structlog

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.index.follower import discard_others
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.embeddings import backlog, coverage, generations
from woodfrog_memory.ledger.embeddings.generations import Generation
from woodfrog_memory.ledger.store import Store
from woodfrog_memory.spaces.active_generation import ActiveGeneration
from woodfrog_memory.spaces.embedder_link import Link

log = structlog.get_logger()

_POLL_SECONDS = 0.5


class Spaces:
    def __init__(self, database: Database, settings: MemorySettings, store: Store) -> None:
        self._database, self._settings, self._store = database, settings, store
        self._addresses = settings.embedder_addresses()
        self._links: dict[str, list[Link]] = {}
        self._active: dict[int, ActiveGeneration] = {}
        self._running: dict[int, asyncio.Task[None]] = {}
        self._bell, self._turn = asyncio.Event(), asyncio.Lock()
        self._tasks = asyncio.TaskGroup()
        #: Set once each space has an active generation.
        self.started = asyncio.Event()

    def prepare(self) -> None:
        """Create the configured spaces. Blocking; before `run`."""
        with self._database.reading() as connection:
            missing = self._addresses.keys() - {g.space for g in generations.read(connection)}
        if missing:
            with self._database.writing(WHOLE_STORE) as connection:
                generations.create_spaces(connection, list(missing))

    async def run(self) -> None:
        async with self._tasks:
            # The ledger's watch reports a failure of either of these.
            with suppress(WoodfrogError):
                if self._database.embedded:
                    await self._database.write(WHOLE_STORE, backlog.release_claims)
            while True:
                self._bell.clear()
                with suppress(WoodfrogError):
                    async with self._turn:
                        await self._follow_ledger()
                        self.started.set()
                        for active in self.active():
                            await self._advance(active)
                for active in self.active():
                    active.observe()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._bell.wait(), _POLL_SECONDS)

    def active(self) -> list[ActiveGeneration]:
        return list(self._active.values())

    def live(self, space: str) -> ActiveGeneration:
        if active := self._find(space, live=True):
            return active
        known = ", ".join(sorted(self._links))
        raise Reason.UNKNOWN_SPACE.error(f"there is no space {space!r}; the spaces are: {known}")

    def moving(self, space: str) -> ActiveGeneration | None:
        return self._find(space, live=False)

    def wake(self) -> None:
        for active in self._active.values():
            active.wake()

    async def refresh(self) -> None:
        """Learn now of a swap that has been committed, here or by another replica."""
        async with self._turn:
            await self._follow_ledger()

    async def reindex(self, space: str, address: str) -> None:
        """Begin or resume moving a space to the model that one of its embedders serves."""
        bound, links = self.live(space).generation.model, self._links[space]
        candidates = [await self._join(links, address)] if address else links[::-1]
        for link in candidates:
            if (ready := link.recovery.backend) and bound and not ready.serves(bound):
                async with self._turn:
                    under_way = self.moving(space)
                    target = under_way and under_way.generation.model
                    if not (target and ready.serves(target)):
                        await self._database.write(
                            WHOLE_STORE, generations.begin_move, space, ready.model
                        )
                        await self._follow_ledger()
                return
        for link in candidates:
            if link.recovery.backend is None:
                raise link.recovery.why_not().error()
        raise Reason.NOTHING_TO_REINDEX.error(
            f"the space {space!r} is already on its embedder's model. Start an embedder with the "
            "new model and give its address, or restart this one with another --model."
        )

    async def cancel_reindex(self, space: str) -> None:
        self.live(space)
        async with self._turn:
            if not await self._database.write(WHOLE_STORE, generations.cancel_move, space):
                raise Reason.NOTHING_TO_REINDEX.error(f"the space {space!r} is not being reindexed")
            await self._follow_ledger()

    def _find(self, space: str, *, live: bool) -> ActiveGeneration | None:
        for active in self._active.values():
            if (active.generation.space, active.generation.live) == (space, live):
                return active
        return None

    def _connect(self, address: str | None) -> Link:
        link = Link(address, self._settings, self._bell.set)
        self._tasks.create_task(link.run())
        return link

    async def _join(self, links: list[Link], address: str) -> Link:
        """The link to `address`. A new one is kept among `links` only if it answers."""
        if known := next((link for link in links if link.address == address), None):
            return known
        link = Link(address, self._settings, self._bell.set)
        running = self._tasks.create_task(link.run())
        try:
            while not (link.recovery.backend or link.recovery.outage):  # noqa: ASYNC110
                await asyncio.sleep(0.05)  # bounded by the probe's own timeout
        finally:
            if link.recovery.backend:
                links.append(link)
            else:
                running.cancel()
        return link

    async def _follow_ledger(self) -> None:
        """Match the active generations to the ledger, which another replica may have changed."""
        stored = await self._database.read(generations.read)
        before, self._active = self._active, {g.key: self._activate(g) for g in stored}
        dropped = [self._running.pop(key) for key in before.keys() - self._active.keys()]
        for task in dropped:
            task.cancel()
        if dropped or not before:
            await asyncio.gather(*dropped, return_exceptions=True)
            await asyncio.to_thread(discard_others, self._settings, self._store, set(self._active))

    def _activate(self, generation: Generation) -> ActiveGeneration:
        old = self._active.get(generation.key)
        if old and old.generation.model == generation.model:
            old.generation = generation
            return old
        if generation.space not in self._links:
            addresses: Sequence[str | None] = self._addresses.get(generation.space) or (None,)
            self._links[generation.space] = [self._connect(address) for address in addresses]
        links = self._links[generation.space]
        active = ActiveGeneration(self._database, self._settings, self._store, generation, links)
        if old:
            active.succeed(old)
        self._running[generation.key] = self._tasks.create_task(active.run())
        return active

    async def _advance(self, active: ActiveGeneration) -> None:
        generation = active.generation
        ready = self._links[generation.space][0].recovery.backend
        if not generation.live:
            await self._swap_if_complete(active)
        elif ready and generation.model is None:
            await self._database.write(WHOLE_STORE, generations.bind, generation.key, ready.model)
            log.info("space_bound", space=generation.space, model=ready.model.name)
            await self._follow_ledger()
        elif (
            ready
            and not (active.link() or self.moving(generation.space))
            and await self._database.read(coverage.is_empty, generation.key)
        ):
            # An empty space has nothing to protect, so it follows its embedder.
            await self._database.write(
                WHOLE_STORE, generations.begin_move, generation.space, ready.model
            )

    async def _swap_if_complete(self, active: ActiveGeneration) -> None:
        def swap(connection: sa.Connection) -> bool:
            complete = not backlog.any_pending(connection, active.generation.key)
            if complete:
                generations.finish_move(connection, active.generation)
            return complete

        if not active.index or await self._database.read(
            backlog.any_pending, active.generation.key
        ):
            return
        with suppress(TimeoutError):  # a large index is still being built: look again later
            await asyncio.wait_for(active.index.catch_up(), _POLL_SECONDS)
            if active.index.position is not None and await self._database.write(WHOLE_STORE, swap):
                log.info("reindexed", space=active.generation.space)
                await self._follow_ledger()
