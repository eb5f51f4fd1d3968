"""Searches during an import, when a provider does the embedding.

The same texts are imported twice, each time into a new store: with batches sized by time, which is
the default, and with batches as large as provider_batch_texts allows. The searches ask a namespace
that was filled before. One that is being imported would rightly report INDEX_BEHIND, however fast
the query was embedded.
"""

import itertools
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.dataset import Dataset
from benchmarks.report import Report
from benchmarks.running import WOODFROG, milliseconds, trio
from tests.support import embedding_servers
from tests.support.scripted_provider import ScriptedProvider

_NO_TIME_LIMIT = ("--provider-batch-time", "1h", "--provider-timeout", "2h")
_SEARCH_PAUSE_SECONDS = 0.25


class Server(StrEnum):
    OLLAMA = "ollama"
    LLAMA_CPP = "llama.cpp"
    #: A scripted server that answers any request, of any size, after 0.4 to 1.2 s.
    DISTANT = "distant"


@contextmanager
def serving(server: Server, folder: Path, threads: int) -> Iterator[str]:
    """The server's URL, while it runs."""
    if server is Server.DISTANT:
        with ScriptedProvider() as provider:
            delays = random.Random(0)
            provider.latency = lambda: delays.uniform(0.4, 1.2)
            yield provider.url
        return
    with embedding_servers.ollama(folder, threads) as ollama:
        if server is Server.OLLAMA:
            yield ollama.url
        else:
            with embedding_servers.llama_cpp(folder, ollama, threads) as llama_cpp:
                yield llama_cpp.url


def measure(data: Dataset, kilobytes: int, *flags: str) -> dict[str, object]:
    """Search from the start of a `woodfrog import` until its last text is searchable by meaning."""
    totals = itertools.accumulate(len(row["text"].encode()) for row in data.rows)
    rows = [row for row, total in zip(data.rows, totals, strict=True) if total <= kilobytes * 1000]
    queries = itertools.cycle(question.query for question in data.questions)
    seconds, degraded = [], 0
    with tempfile.TemporaryDirectory() as scratch, trio(Path(scratch), *flags) as (frog, _):
        earlier = [{"text": row["text"][:100]} for row in rows[:10]]
        frog.add_many(earlier, namespace="earlier", wait=True)
        (file := Path(scratch, "rows.jsonl")).write_text("\n".join(map(json.dumps, rows)))
        command = [*WOODFROG, "import", file, "--json", "--target", frog.settings.target]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as importing:
            while importing.poll() is None and not frog.status().pending:
                time.sleep(0.01)
            started = time.perf_counter()
            while importing.poll() is None or frog.status().pending:
                began = time.perf_counter()
                found = frog.search(next(queries), namespace="earlier", on_degraded="allow_empty")
                seconds.append(time.perf_counter() - began)
                degraded += found.degraded
                time.sleep(_SEARCH_PAUSE_SECONDS)
            took = time.perf_counter() - started
    if importing.returncode:
        raise SystemExit("the import failed")
    return {
        "memories": len(rows),
        "memories/s": len(rows) / took,
        "searches": len(seconds),
        "degraded": degraded,
        **milliseconds(seconds),
        "slowest ms": 1000 * max(seconds),
    }


def main(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The data set.")],
    server: Annotated[Server, typer.Option(help="Which provider to start.")] = Server.OLLAMA,
    kilobytes: Annotated[int, typer.Option(min=20, help="How much text to import.")] = 200,
    threads: Annotated[int, typer.Option(help="The server's threads. Zero: its default.")] = 0,
    full: Annotated[bool, typer.Option(help="Measure with full batches too.")] = True,
) -> None:
    data = Dataset.read(folder)
    report = Report(f"{data.name} through {server}")
    with tempfile.TemporaryDirectory() as scratch, serving(server, Path(scratch), threads) as url:
        provider = ("--provider-url", url, "--model", embedding_servers.MODEL)
        rows = {"sized by time": measure(data, kilobytes, *provider)}
        if full:
            rows["full"] = measure(data, kilobytes, *provider, *_NO_TIME_LIMIT)
    report.table("batches", rows)


if __name__ == "__main__":
    typer.run(main)
