"""One build of the index on a Qdrant server: a collection."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from qdrant_client import models

from woodfrog_memory.index.backends.qdrant.catalog import COLLECTION_SECONDS, Catalog, serial
from woodfrog_memory.index.points import Point, Query, later_window_of, point_id
from woodfrog_memory.index.vector_index import BusyError, DamagedError, FaultError, Mark

_NAMESPACE, _KEY, _POSITION, _ERASURES = "namespace", "key", "position", "erasures"
_MARK = 0  # The id of the point that holds the mark. No vector has the key 0.
_SEARCH_BEAM = 768  # As measured for the embedded index, which has the same engine.
_OPTIMIZE_SECONDS = 1800  # Guessed.

PAYLOAD_INDEXES: dict[str, Any] = {
    _NAMESPACE: models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    _KEY: models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=True, range=False),
    # Strict mode, which Qdrant Cloud turns on, refuses a filter on any field without an index.
    _POSITION: models.IntegerIndexParams(
        type=models.IntegerIndexType.INTEGER, lookup=False, range=True
    ),
}


class QdrantIndex:
    untidy = 0

    def __init__(
        self, catalog: Catalog, name: str, dimension: int, query_seconds: int, *, draft: bool
    ) -> None:
        self.name, self.draft = name, draft
        self._catalog, self._use = catalog, catalog.connection.use
        self._dimension, self._query_seconds = dimension, query_seconds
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
        # The graph links the points of each namespace. To cross between several, a search must
        # also look at its neighbours' neighbours.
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
                timeout=self._query_seconds,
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
        """Wait for the server to build its graph, or searches would be slow after the swap."""
        deadline = time.monotonic() + _OPTIMIZE_SECONDS
        while time.monotonic() < deadline:
            with self._use() as client:
                status = client.get_collection(self.name).status
            if status != models.CollectionStatus.YELLOW or self._closed.wait(1):
                return

    def publish(self, mark: Mark) -> None:
        catalog = self._catalog
        point = models.PointStruct(
            id=_MARK,
            vector=[0.0] * self._dimension,
            payload={_POSITION: mark.position, _ERASURES: mark.erasures},
        )
        switch: list[models.AliasOperations] = [
            models.CreateAliasOperation(
                create_alias=models.CreateAlias(collection_name=self.name, alias_name=catalog.alias)
            )
        ]
        with self._use() as client:
            client.upsert(self.name, [point], wait=True)
            if before := catalog.published():
                if serial(before) >= serial(self.name):
                    raise BusyError("another replica has built it")
                drop = models.DeleteAlias(alias_name=catalog.alias)
                switch.insert(0, models.DeleteAliasOperation(delete_alias=drop))
            # The next call may take effect even if it fails, so `close` must not delete this now.
            self.draft, self._floor = False, mark.position
            client.update_collection_aliases(switch, timeout=COLLECTION_SECONDS)

    def save(self, position: int) -> None:
        # The write is conditional. It must not move the mark back behind a quicker replica's, nor
        # forward over changes that the server lost when it was restored from a snapshot.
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
        if self._catalog.published() != self.name:
            return False
        self.read_mark()
        return True

    def check(self) -> None:
        with self._use() as client:
            if client.get_collection(self.name).status == models.CollectionStatus.RED:
                raise DamagedError("the Qdrant server reports its collection as failed")

    def read_mark(self) -> Mark:
        floor = self._floor
        with self._use() as client:
            found = client.retrieve(self.name, [_MARK], timeout=self._query_seconds)
        payload = (found[0].payload if found else None) or {}
        if not all(isinstance(payload.get(field), int) for field in (_POSITION, _ERASURES)):
            raise DamagedError("its collection has lost its mark")
        if payload[_POSITION] < floor:
            raise FaultError("the Qdrant server has gone back to older data")
        self._floor = payload[_POSITION]
        return Mark(payload[_POSITION], payload[_ERASURES])

    def sweep(self) -> None:
        catalog = self._catalog
        older = [b for b in catalog.builds() if serial(b) <= serial(self.name)]
        for name in set(older) - {self.name, catalog.published()}:
            catalog.delete(name)

    def close(self) -> None:
        if self.draft and not self._closed.is_set():
            self._closed.set()
            with suppress(Exception), self._use() as client:  # if not, a later build does it
                client.delete_collection(self.name, timeout=self._query_seconds)
                self.draft = False


def _payload(point: Point) -> dict[str, Any]:
    key = later_window_of(point.id)
    return {_NAMESPACE: str(point.namespace_key)} | ({} if key is None else {_KEY: key})


def _windows_of(keys: Sequence[int]) -> list[models.Condition]:
    return [
        models.HasIdCondition(has_id=[point_id(key) for key in keys]),
        models.FieldCondition(key=_KEY, match=models.MatchAny(any=list(keys))),
    ]
