"""Opens and creates the builds of one generation's index. One replica builds at a time."""

import math
import time

from qdrant_client import QdrantClient, models

from woodfrog.settings import MemorySettings
from woodfrog_memory.index.backends.qdrant.catalog import COLLECTION_SECONDS, Catalog, serial
from woodfrog_memory.index.backends.qdrant.connection import Connection
from woodfrog_memory.index.backends.qdrant.index import PAYLOAD_INDEXES, QdrantIndex
from woodfrog_memory.index.vector_index import BusyError, Mark
from woodfrog_memory.ledger.store import Store


class QdrantBackend:
    #: Guessed. Replicas look for a new build every second.
    grace = 3.0
    #: Guessed: another replica's draft counts as abandoned once it has not changed for this long.
    patience = 20.0

    def __init__(
        self,
        settings: MemorySettings,
        store: Store,
        generation: int,
        dimension: int,
        client: QdrantClient | None = None,
    ) -> None:
        self.connection = Connection(settings, client)
        self.catalog = Catalog(self.connection, store, generation)
        self._settings, self._dimension = settings, dimension
        self._own_drafts: list[QdrantIndex] = []
        # Another replica's draft: its size when last seen, and since when it has had that size.
        self._other_drafts: dict[str, tuple[int | None, float]] = {}

    def open(self) -> tuple[QdrantIndex, Mark] | None:
        if (name := self.catalog.published()) is None:
            return None
        index = self._index(name, draft=False)
        index.check()
        return index, index.read_mark()

    def create(self) -> QdrantIndex:
        published = serial(self.catalog.published())
        for name in self._drafts(published):
            self._delete_if_abandoned(name)
        index = self._index(self.catalog.new_name(published + 1), draft=True)
        self._own_drafts = [*(other for other in self._own_drafts if other.draft), index]
        try:
            self._create_collection(index.name)
            # If several replicas began together, the one whose draft sorts first goes on.
            if min(self._drafts(published)) != index.name:
                raise BusyError("another replica is building it")
        except BaseException:
            index.close()
            raise
        return index

    def close(self) -> None:
        for index in self._own_drafts:
            index.close()
        self.connection.close()

    def _index(self, name: str, *, draft: bool) -> QdrantIndex:
        query_seconds = math.ceil(self._settings.query_deadline)
        return QdrantIndex(self.catalog, name, self._dimension, query_seconds, draft=draft)

    def _drafts(self, published: int) -> list[str]:
        return [name for name in self.catalog.builds() if serial(name) > published]

    def _delete_if_abandoned(self, draft: str) -> None:
        """Raise BusyError if it is still growing. No clocks are compared between hosts."""
        if all(draft != own.name for own in self._own_drafts):
            with self.connection.use() as client:
                info = client.get_collection(draft)
            count, since = self._other_drafts.get(draft, (-1, 0.0))
            if count != info.points_count or info.status == models.CollectionStatus.YELLOW:
                since = time.monotonic()
            self._other_drafts = {draft: (info.points_count, since)}
            if time.monotonic() - since < self.patience:
                raise BusyError("another replica is building it")
        self.catalog.delete(draft)

    def _create_collection(self, name: str) -> None:
        with self.connection.use() as client:
            client.create_collection(
                name,
                # float16 is what the ledger stores. Cosine would rescale vectors, and Dot does not.
                vectors_config=models.VectorParams(
                    size=self._dimension,
                    distance=models.Distance.DOT,
                    datatype=models.Datatype.FLOAT16,
                ),
                shard_number=self._settings.qdrant_shards,
                replication_factor=self._settings.qdrant_replicas,
                timeout=COLLECTION_SECONDS,
            )
            for field, schema in PAYLOAD_INDEXES.items():
                client.create_payload_index(name, field, field_schema=schema, wait=True)
