"""How long `woodfrog.testing` takes to start, and `woodfrog sync` on a folder of synthetic notes.

Times run from a command's start to its end. Its CPU time, which leaves out the service's, says more
on a busy machine.
"""

import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import typer

from benchmarks.report import Report
from benchmarks.running import WOODFROG
from woodfrog import testing

_STARTS = 5


def start() -> tuple[float, float]:
    """The seconds until it is ready, and the CPU seconds that its service has used by then."""
    began = time.perf_counter()
    with testing.start() as instance:
        seconds = time.perf_counter() - began
        return seconds, sum(psutil.Process(instance.client.status().pid).cpu_times()[:2])


def write(folder: Path, count: int) -> None:
    for n in range(count):
        (path := folder / str(n // 100) / f"{n}.md").parent.mkdir(parents=True, exist_ok=True)
        body = f"The tide reached mark {n}.\n\nBoat {n} stayed in the harbour.\n"
        path.write_text(f"---\ntags: [log]\ndate: 2024-03-01\n---\n# Day {n}\n\n{body}")


def sync(folder: Path, target: str, cache: Path) -> dict[str, object]:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    variables = os.environ | {"WOODFROG_TARGET": target, "XDG_CACHE_HOME": str(cache)}
    began, used = time.perf_counter(), cpu()
    said = subprocess.check_output([*WOODFROG, "sync", folder], env=variables, text=True)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "CPU seconds": cpu() - used, "it says": said.split(" (")[0]}


def main(notes: int = 10_000) -> None:
    report = Report("notes")
    seconds, cpu = map(statistics.median, zip(*(start() for _ in range(_STARTS)), strict=True))
    report.table("testing.start", {"median": {"seconds": seconds, "CPU seconds": cpu}})
    with tempfile.TemporaryDirectory() as scratch, testing.start() as instance:
        folder, cache = Path(scratch) / "notes", Path(scratch) / "cache"
        write(folder, notes)
        rows = {name: sync(folder, instance.target, cache) for name in ("first", "unchanged")}
        (folder / "0/0.md").write_text("The tide was late.")
        rows["one note edited"] = sync(folder, instance.target, cache)
        shutil.rmtree(cache)
        rows["unchanged, cache lost"] = sync(folder, instance.target, cache)
    report.table(f"sync of {notes:,} notes", rows)
    print(f"\nload: {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    typer.run(main)
