"""Compares an index's contents with the ledger's, while both go on changing."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable

import numpy as np

from woodfrog_memory.index import points
from woodfrog_memory.index.points import Point
from woodfrog_memory.index.source import Source
from woodfrog_memory.model.checks import Check

Scan = Callable[[int, int], Awaitable[list[Point]]]

_PAGE = 256


async def compare(source: Source, scan: Scan, position: int, grace: float, part: str) -> Check:
    """Compare an index that had reached `position` before the call.

    The vectors under a key never change. So a key that was neither added nor removed after
    `position` must be the same on both sides, whenever each is read. Other keys are left out.
    """
    wrong: dict[int, str] = {}
    checked = 0
    truths, copies = _ledger(source), _index(scan)
    truth, copy = await anext(truths, None), await anext(copies, None)
    while truth or copy:
        if truth and (not copy or _key(truth) <= _key(copy)):
            if not copy or _key(truth) < _key(copy):
                wrong[_key(truth)] = "missing"
            else:
                if not _same(truth, copy):
                    wrong[_key(truth)] = "different"
                copy = await anext(copies, None)
            checked += 1
            truth = await anext(truths, None)
        elif copy:
            wrong[_key(copy)] = "extra"
            copy = await anext(copies, None)
    for key in await source.keys_changed_after(position):
        wrong.pop(key, None)
    if grace and (extra := [key for key, how in wrong.items() if how == "extra"]):
        # A replica that lags puts a removed key back, until it reaches the removal itself.
        await asyncio.sleep(grace)
        for key in extra[:_PAGE]:
            if key not in [points.key_of(p.id) for p in await scan(points.point_id(key), 1)]:
                del wrong[key]
    counts = Counter(wrong.values())
    return Check(part, checked, counts["missing"], counts["extra"], counts["different"])


async def _ledger(source: Source) -> AsyncIterator[list[Point]]:
    after = 0
    while page := await source.page(after):
        for text in page:
            yield points.of_text(text.key, text.namespace_key, text.windows)
        after = page[-1].key


async def _index(scan: Scan) -> AsyncIterator[list[Point]]:
    start = points.point_id(1)
    text: list[Point] = []
    while page := await scan(start, _PAGE):
        for point in page:
            if text and points.key_of(point.id) != _key(text):
                yield text
                text = []
            text.append(point)
        start = page[-1].id + 1
    if text:
        yield text


def _key(text: list[Point]) -> int:
    return points.key_of(text[0].id)


def _same(truth: list[Point], copy: list[Point]) -> bool:
    return len(truth) == len(copy) and all(
        a.id == b.id and a.namespace_key == b.namespace_key and np.array_equal(a.vector, b.vector)
        for a, b in zip(truth, copy, strict=True)
    )
