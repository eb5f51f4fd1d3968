"""Search while something else is going on."""

import asyncio
import itertools
import json
import subprocess
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.dataset import Dataset, Question
from benchmarks.running import WOODFROG, milliseconds, timed_search
from woodfrog import AsyncClient, Client

_SECONDS = 5


def during_import(frog: Client, data: Dataset, folder: Path) -> dict[str, float]:
    """Search from the first stored row of a `woodfrog import` until the last is searchable."""
    copies = (row | {"namespace": f"copy/{row['namespace']}"} for row in data.rows)
    (file := folder / "copy.jsonl").write_text("".join(json.dumps(row) + "\n" for row in copies))
    command = [*WOODFROG, "import", file, "--json", "--target", frog.settings.target]
    questions, seconds = itertools.cycle(data.questions), []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as importing:
        while importing.poll() is None and not frog.namespaces(prefix="copy"):
            time.sleep(0.01)
        while importing.poll() is None or frog.status().pending:
            for question in itertools.islice(questions, 20):
                seconds.append(timed_search(frog, question.query, namespace=question.namespace)[1])
    if importing.returncode:
        raise SystemExit("the import failed")
    return milliseconds(seconds)


async def throughput(target: str, questions: Sequence[Question], clients: int) -> dict[str, float]:
    """Each caller has a connection of its own. A degraded answer ends the benchmark."""
    waiting, seconds = itertools.cycle(questions), []

    async def ask(frog: AsyncClient) -> None:
        while (began := time.perf_counter()) < started + _SECONDS:
            question = next(waiting)
            await frog.search(question.query, namespace=question.namespace, on_degraded="fail")
            seconds.append(time.perf_counter() - began)

    async with AsyncExitStack() as held:
        frogs = [await held.enter_async_context(AsyncClient(target)) for _ in range(clients)]
        for frog in frogs:
            await frog.count()  # connects
        started = time.perf_counter()
        await asyncio.gather(*map(ask, frogs))
        elapsed = time.perf_counter() - started
    return {"searches/s": len(seconds) / elapsed, **milliseconds(seconds)}
