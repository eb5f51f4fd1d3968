"""The backend on a Qdrant server, which any number of replicas may share.

    woodfrog-STORE-EPOCH-GENERATION                an alias of the published build
    woodfrog-STORE-EPOCH-GENERATION-SERIAL-TAG     one build's collection

Every replica applies every change. Points never change, so their writes agree. The mark is the
payload of point 0, which puts it in every snapshot together with the points that it describes.
"""

import math
import re
import secrets
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import httpx
import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from woodfrog.settings import MemorySettings
from woodfrog_memory.index.points import Point, Query, later_window_of, point_id
from woodfrog_memory.index.vector_index import BusyError, DamagedError, FaultError, Mark
from woodfrog_memory.ledger.store import Store

_NAMESPACE, _KEY, _POSITION, _ERASURES = "namespace", "key", "position", "erasures"
_MARK = 0  # No vector has the key 0.
_SEARCH_BEAM = 768  # as measured for Edge, which is the same engine
# All guessed, in seconds. Searches have the query deadline instead.
_CALL_SECONDS, _COLLECTION_SECONDS, _OPTIMIZE_SECONDS = 15, 60, 1800

_PAYLOAD_INDEXES: dict[str, Any] = {
    _NAMESPACE: models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    _KEY: models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=True, range=False),
    # Strict mode, which Qdrant Cloud turns on, refuses a filter on any field without an index.
    _POSITION: models.IntegerIndexParams(
        type=models.IntegerIndexType.INTEGER, lookup=False, range=True
    ),
}


class Connection:
    """A client that connects when first used, and whose failures say what to look at."""

    def __init__(self, settings: MemorySettings, client: QdrantClient | None = None) -> None:
        self._settings, self._client, self._own = settings, client, client is None
        self._connecting = threading.Lock()

    @contextmanager
    def use(self) -> Iterator[QdrantClient]:
        try:
            yield self._client or self._connect()
        except ResponseHandlingException as error:
            cause = type(error.source).__name__
            raise FaultError(f"the Qdrant server does not answer ({cause})") from error
        except ResourceExhaustedResponse as error:
            raise FaultError("the Qdrant server is limiting requests") from error
        except UnexpectedResponse as error:
            if error.status_code in (401, 403):
                raise FaultError("the Qdrant server refuses the key in qdrant_api_key") from error
            said = error.content[:200].decode(errors="replace")
            raise FaultError(f"the Qdrant server answered {error.status_code}: {said}") from error

    def close(self) -> None:
        if self._own and self._client:
            self._client.close()

    def _connect(self) -> QdrantClient:
        url, key = self._settings.qdrant_url or "", self._settings.qdrant_api_key
        if not re.match(r"https?://[^/]", url):
            raise FaultError("qdrant_url should look like http://host:6333")
        with self._connecting:
            self._client = self._client or QdrantClient(
                url,
                api_key=key.get_secret_value() if key else None,
                timeout=_CALL_SECONDS,
                check_compatibility=False,
                # Only vectors are sent. This stops the client from searching them for texts.
                cloud_inference=True,
                limits=httpx.Limits(max_keepalive_connections=16, keepalive_expiry=2),
            )
        return self._client


class QdrantBackend:
    #: Guessed: replicas look for a new build every second.
    grace = 3.0
    #: Guessed: another replica's draft that has stood still for this long is abandoned.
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
        self.alias = f"{_prefix(store)}{_plain(store.epoch)}-{generation}"
        self.dimension, self.query_seconds = dimension, math.ceil(settings.query_deadline)
        self._settings = settings
        self._indexes: list[QdrantIndex] = []
        self._rivals: dict[str, tuple[int | None, float]] = {}

    def open(self) -> tuple["QdrantIndex", Mark] | None:
        if (name := self.published()) is None:
            return None
        with self.connection.use() as client:
            if client.get_collection(name).status == models.CollectionStatus.RED:
                raise DamagedError("the Qdrant server reports its collection as failed")
        index = QdrantIndex(self, name, draft=False)
        return index, index.read_mark()

    def create(self) -> "QdrantIndex":
        serial = self.serial(self.published())
        for name in self.builds():
            if self.serial(name) > serial:
                self._clear_away(name)
        index = QdrantIndex(self, f"{self.alias}-{serial + 1}-{secrets.token_hex(4)}", draft=True)
        self._indexes = [*(other for other in self._indexes if other.draft), index]
        try:
            self._create_collection(index.name)
            # Of replicas that began together, the first by name goes on.
            if min(b for b in self.builds() if self.serial(b) > serial) != index.name:
                raise BusyError("another replica is building it")
        except BaseException:
            index.close()
            raise
        return index

    def close(self) -> None:
        for index in self._indexes:
            index.close()
        self.connection.close()

    def published(self) -> str | None:
        with self.connection.use() as client:
            aliases = client.get_aliases().aliases
        return next((a.collection_name for a in aliases if a.alias_name == self.alias), None)

    def builds(self) -> list[str]:
        with self.connection.use() as client:
            names = [collection.name for collection in client.get_collections().collections]
        return [name for name in names if name.startswith(f"{self.alias}-")]

    def serial(self, name: str | None) -> int:
        return int(name.split("-")[-2]) if name else 0

    def _clear_away(self, draft: str) -> None:
        """Delete a draft that nobody is working on. No clocks are compared between hosts."""
        with self.connection.use() as client:
            if all(draft != own.name for own in self._indexes):
                info = client.get_collection(draft)
                count, since = self._rivals.get(draft, (-1, 0.0))
                if count != info.points_count or info.status == models.CollectionStatus.YELLOW:
                    since = time.monotonic()
                self._rivals = {draft: (info.points_count, since)}
                if time.monotonic() - since < self.patience:
                    raise BusyError("another replica is building it")
            client.delete_collection(draft, timeout=_COLLECTION_SECONDS)

    def _create_collection(self, name: str) -> None:
        with self.connection.use() as client:
            client.create_collection(
                name,
                # The ledger's own precision, so nothing is lost. Dot, as Cosine would rescale them.
                vectors_config=models.VectorParams(
                    size=self.dimension,
                    distance=models.Distance.DOT,
                    datatype=models.Datatype.FLOAT16,
                ),
                shard_number=self._settings.qdrant_shards,
                replication_factor=self._settings.qdrant_replicas,
                timeout=_COLLECTION_SECONDS,
            )
            for field, schema in _PAYLOAD_INDEXES.items():
                client.create_payload_index(name, field, field_schema=schema, wait=True)


class QdrantIndex:
    untidy = 0

    def __init__(self, backend: QdrantBackend, name: str, *, draft: bool) -> None:
        self.name, self.draft = name, draft
        self._backend, self._use = backend, backend.connection.use
        self._closed = threading.Event()
        # The highest position that the server has shown. Only a restore takes it lower.
        self._floor = 0

    def upsert(self, points: Sequence[Point]) -> None:
        batch = models.Batch(
            ids=[point.id for point in points],
            vectors=[point.vector.tolist() for point in points],
            payloads=[_payload(point) for point in points],
        )
        with self._use() as client:
            client.upsert(self.name, batch, wait=True)

    def remove(self, ids: Sequence[int]) -> None:
        with self._use() as client:
            client.delete(self.name, models.PointIdsList(points=list(ids)), wait=True)

    def nearest(self, query: Query) -> list[tuple[int, float]]:
        names = [str(key) for key in query.namespace_keys]
        scope = models.Filter(
            must=[
                models.FieldCondition(key=_NAMESPACE, match=models.MatchAny(any=names)),
                *([models.Filter(should=_windows_of(query.among))] if query.among else []),
            ],
            must_not=_windows_of(query.excluding) if query.excluding else None,
        )
        # One namespace has links of its own. A set of them may be cut off without second hops.
        hops = models.AcornSearchParams(enable=True) if len(names) > 1 else None
        with self._use() as client:
            reply = client.query_points(
                self.name,
                query.vector.tolist(),
                query_filter=scope,
                search_params=models.SearchParams(
                    hnsw_ef=_SEARCH_BEAM, exact=query.exact, acorn=hops
                ),
                limit=query.limit,
                with_payload=False,
                timeout=self._backend.query_seconds,
            )
        return [(int(hit.id), hit.score) for hit in reply.points]

    def scan(self, start: int, limit: int) -> list[Point]:
        with self._use() as client:
            records: list[Any] = client.scroll(
                self.name, offset=max(start, _MARK + 1), limit=limit, with_vectors=True
            )[0]
        return [
            Point(r.id, int(r.payload.get(_NAMESPACE, 0)), np.array(r.vector, np.float32))
            for r in records
        ]

    def count(self) -> int:
        first_windows = models.Filter(
            must=[models.IsEmptyCondition(is_empty=models.PayloadField(key=_KEY))],
            must_not=[models.HasIdCondition(has_id=[_MARK])],
        )
        with self._use() as client:
            return client.count(self.name, first_windows, exact=True).count

    def optimize(self) -> None:
        """The server builds its graph unasked. Wait for it, or the swap would slow searches."""
        deadline = time.monotonic() + _OPTIMIZE_SECONDS
        while time.monotonic() < deadline:
            with self._use() as client:
                status = client.get_collection(self.name).status
            if status != models.CollectionStatus.YELLOW or self._closed.wait(1):
                return

    def publish(self, mark: Mark) -> None:
        backend = self._backend
        point = models.PointStruct(
            id=_MARK,
            vector=[0.0] * backend.dimension,
            payload={_POSITION: mark.position, _ERASURES: mark.erasures},
        )
        switch: list[models.AliasOperations] = [
            models.CreateAliasOperation(
                create_alias=models.CreateAlias(collection_name=self.name, alias_name=backend.alias)
            )
        ]
        with self._use() as client:
            client.upsert(self.name, [point], wait=True)
            if before := backend.published():
                if backend.serial(before) >= backend.serial(self.name):
                    raise BusyError("another replica has built it")
                drop = models.DeleteAlias(alias_name=backend.alias)
                switch.insert(0, models.DeleteAliasOperation(delete_alias=drop))
            # A call that fails may still have switched, so from here on it must not be destroyed.
            self.draft, self._floor = False, mark.position
            client.update_collection_aliases(switch, timeout=_COLLECTION_SECONDS)

    def save(self, position: int) -> None:
        # One conditional write. It never moves the mark back behind a quicker replica's, and
        # never moves it forward over a gap that a restore has left.
        between = models.Range(gte=self._floor, lt=position)
        condition = models.Filter(
            must=[
                models.HasIdCondition(has_id=[_MARK]),
                models.FieldCondition(key=_POSITION, range=between),
            ]
        )
        with self._use() as client:
            client.set_payload(
                self.name,
                {_POSITION: position},
                points=condition,
                wait=True,
                ordering=models.WriteOrdering.MEDIUM,
            )
        self.read_mark()

    def is_current(self) -> bool:
        if self._backend.published() != self.name:
            return False
        self.read_mark()
        return True

    def read_mark(self) -> Mark:
        floor = self._floor
        with self._use() as client:
            found = client.retrieve(self.name, [_MARK], timeout=self._backend.query_seconds)
        payload = (found[0].payload if found else None) or {}
        if not all(isinstance(payload.get(field), int) for field in (_POSITION, _ERASURES)):
            raise DamagedError("its collection has lost its mark")
        if payload[_POSITION] < floor:
            raise FaultError("the Qdrant server has gone back to older data")
        self._floor = payload[_POSITION]
        return Mark(payload[_POSITION], payload[_ERASURES])

    def sweep(self) -> None:
        backend = self._backend
        older = [b for b in backend.builds() if backend.serial(b) <= backend.serial(self.name)]
        for name in set(older) - {self.name, backend.published()}:
            with self._use() as client:
                client.delete_collection(name, timeout=_COLLECTION_SECONDS)

    def close(self) -> None:
        if self.draft and not self._closed.is_set():
            self._closed.set()
            with suppress(Exception), self._use() as client:  # or else the next build does
                client.delete_collection(self.name, timeout=self._backend.query_seconds)
                self.draft = False


def discard_others(
    settings: MemorySettings, store: Store, keep: Collection[int], *, other_epochs: bool
) -> None:
    this_epoch = f"{_prefix(store)}{_plain(store.epoch)}-"
    kept = tuple(f"{this_epoch}{generation}-" for generation in keep)
    connection = Connection(settings)
    try:
        with connection.use() as client:
            for collection in client.get_collections().collections:
                ours = collection.name.startswith(_prefix(store) if other_epochs else this_epoch)
                if ours and not collection.name.startswith(kept):
                    client.delete_collection(collection.name, timeout=_COLLECTION_SECONDS)
    finally:
        connection.close()


def _prefix(store: Store) -> str:
    return f"woodfrog-{_plain(store.id)}-"


def _plain(uuid: str) -> str:
    return uuid.replace("-", "")


def _payload(point: Point) -> dict[str, Any]:
    key = later_window_of(point.id)
    return {_NAMESPACE: str(point.namespace_key)} | ({} if key is None else {_KEY: key})


def _windows_of(keys: Sequence[int]) -> list[models.Condition]:
    return [
        models.HasIdCondition(has_id=[point_id(key) for key in keys]),
        models.FieldCondition(key=_KEY, match=models.MatchAny(any=list(keys))),
    ]
