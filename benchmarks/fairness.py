"""How long another tenant waits while one makes the costliest requests that the limits allow."""

import itertools
import string
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.report import Report
from benchmarks.running import WOODFROG, child, free_port
from woodfrog import Client, WoodfrogError

Case = tuple[str, Callable[[], object]]

_MIB = 1 << 20


def words() -> Iterator[str]:
    """Short words that never repeat."""
    return map("".join, itertools.product(string.ascii_lowercase + string.digits, repeat=5))


def reads(frog: Client) -> Iterator[Case]:
    for start in range(0, 10_000, 1000):
        rows = [{"n": n, "k": n % 7} for n in range(start, start + 1000)]
        frog.add_many([{"text": "a note", "metadata": row} for row in rows], namespace="flat")
    frog.add_many([{"text": "x", "namespace": f"tree/{n}", "tags": ["t"]} for n in range(1000)])
    nin = {"metadata.n": {"$nin": list(range(10_000, 15_000))}}
    count = partial(frog.count, namespace="flat")

    def leave(filter: dict) -> None:
        def one(_: int) -> None:
            with suppress(WoodfrogError):
                count(filter=filter, timeout=1)

        with ThreadPoolExecutor(4) as callers:
            list(callers.map(one, range(4)))
        time.sleep(1)

    negated = {"$and": [{"metadata.n": {"$ne": -n}} for n in range(1, 101)]}
    ranges = {"$and": [{"metadata.n": {"$gt": -n}} for n in range(1, 101)]}
    arrays = {"$or": [{"metadata.n": {"$eq": [n, [0] * 20_000]}} for n in range(100)]}
    tags = {"tags": {"$in": list(map(str, range(5000)))}}
    yield "count, $nin of 5,000 values", partial(count, filter=nin)
    yield "four of those, which leave after 1 s", partial(leave, nin)
    yield "count, 100 negated conditions", partial(count, filter=negated)
    yield "count, 100 ranges", partial(count, filter=ranges)
    yield "count, 100 arrays of 20,000", partial(count, filter=arrays)
    yield (
        "list, $in of 5,000 in 1,000 namespaces",
        lambda: list(frog.list(namespace="tree", include_children=True, filter=tags)),
    )


def writes(frog: Client) -> Iterator[Case]:
    new, add = words(), partial(frog.add_many, namespace="heavy", overwrite=True)

    def text() -> str:
        return " ".join(itertools.islice(new, _MIB // 6))

    wide = {f"k{n}": n for n in range(4000)}
    items = [{"id": f"w{n}", "text": "x", "metadata": wide} for n in range(200)]
    yield "add 200 with 4,000 keys each", partial(add, items)
    backwards = [item | {"metadata": dict(reversed(wide.items()))} for item in items]
    yield "the same again, with the keys reordered", partial(add, backwards)
    ids = [f"t{n}" for n in range(12)]
    yield "add 12 texts of 1 MiB", partial(add, [{"id": id_, "text": text()} for id_ in ids])
    yield "update one", partial(frog.update, "t0", namespace="heavy", text=text())
    yield "roll it back", partial(frog.rollback, "t0", 1, namespace="heavy")
    yield "delete the 12", partial(frog.delete_many, ids, namespace="heavy")
    yield (
        "write one id 1,000 times",
        partial(add, [{"id": "m", "text": str(n)} for n in range(1000)]),
    )
    yield "erase all that", partial(frog.erase_namespace, "heavy", expected_count=201)


def beside(other: Client, work: Callable[[], object]) -> dict[str, float]:
    def longest(call: Callable[[], object]) -> float:
        waits = [0.0]
        while not running.done():
            asked = time.perf_counter()
            call()
            waits.append(time.perf_counter() - asked)
            time.sleep(0.02)
        return 1000 * max(waits)

    with ThreadPoolExecutor(3) as threads:
        began, running = time.perf_counter(), threads.submit(work)
        get = threads.submit(longest, partial(other.get, "m", namespace="other"))
        add = threads.submit(longest, partial(other.add, "a note", namespace="other"))
        running.result()
        return {
            "takes, s": time.perf_counter() - began,
            "longest get, ms": get.result(),
            "longest add, ms": add.result(),
        }


def main(
    ledger_url: Annotated[str, typer.Option(help="An empty PostgreSQL database.")] = "",
    only: Annotated[str, typer.Option(help="reads or writes.")] = "",
) -> None:
    report, port = Report("fairness"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [*WOODFROG, "serve", "memory", "--data", folder, "--port", port]
        command += ["--embedder", "none", *(["--ledger-url", ledger_url] if ledger_url else [])]
        with (
            child(command, Path(folder) / "memory.log"),
            Client(f"127.0.0.1:{port}", timeout=600) as frog,
            Client(f"127.0.0.1:{port}", timeout=600) as other,
        ):
            while True:
                with suppress(WoodfrogError):
                    other.add("a note", id="m", namespace="other", overwrite=True)
                    break
            for cases in (reads, writes):
                if only in ("", cases.__name__):
                    report.table(
                        cases.__name__, {n: beside(other, work) for n, work in cases(frog)}
                    )


if __name__ == "__main__":
    typer.run(main)
