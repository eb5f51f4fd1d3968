"""A search for a fact with 1,000 predecessors, and for others: `python -m benchmarks.predecessors`.

The predecessors differ from the fact in one word, so both indexes rank them as high as the fact.
"""

import itertools

import typer

from benchmarks import scale, synthetic
from benchmarks.report import Report
from benchmarks.running import milliseconds, timed_search

_ROUNDS = 30


def main(memories: int = 5000, predecessors: int = 1000) -> None:
    report, (fact, *others) = Report("predecessors"), synthetic.texts(memories, seed=1)
    rows = [{"id": str(n), "text": text} for n, text in enumerate(others)]
    chain = [{"id": f"v{n}", "text": f"{fact} w{20_000 + n}"} for n in range(predecessors + 1)]
    for old, new in itertools.pairwise(chain):
        old |= {"valid_until": "2024-01-01T00:00Z", "superseded_by": new["id"]}
    rows += chain
    table = {}
    with scale.store() as store:
        for start in range(0, len(rows), 1000):
            store.frog.add_many(rows[start : start + 1000], timeout=600)
        store.frog.wait()
        for mode in ("hybrid", "keyword", "vector"):
            chained, plain = [], []
            for other in others[:_ROUNDS]:
                found, seconds = timed_search(store.frog, synthetic.question(fact), mode=mode)
                if [name for name in found if name.startswith("v")] != [f"v{predecessors}"]:
                    raise SystemExit(f"a {mode} search found {found}")
                chained.append(seconds)
                plain.append(timed_search(store.frog, synthetic.question(other), mode=mode)[1])
            slow, usual = (milliseconds(each)["p50 ms"] for each in (chained, plain))
            table[mode] = {"with them, ms": slow, "without, ms": usual, "ratio": slow / usual}
    report.table(f"{predecessors:,} predecessors among {memories:,}", table)


if __name__ == "__main__":
    typer.run(main)
