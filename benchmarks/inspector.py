"""How long the inspector's screens take in Chromium, on a small namespace and on a large one.

The service runs without an embedder, so it searches by keyword, and every memory stays pending.
"""

import tempfile
import time
from pathlib import Path
from statistics import median

import typer

from benchmarks import synthetic
from benchmarks.report import Report
from benchmarks.running import WOODFROG, child
from tests.support.browser import Tab, chromium
from tests.support.processes import free_port, wait_until
from woodfrog import Client, WoodfrogError, limits

_SMALL, _ROUNDS, _TURNS = 100, 5, 100


def _fill(frog: Client, namespace: str, count: int) -> str:
    """Returns a query."""
    texts = synthetic.texts(count, seed=1)
    memories = [
        {"id": f"m{n}", "text": text, "thread": f"t{n // _TURNS}", "tags": [f"tag{n % 10}"]}
        for n, text in enumerate(texts)
    ]
    for start in range(0, count, limits.BATCH_ITEMS):
        frog.add_many(
            memories[start : start + limits.BATCH_ITEMS], namespace=namespace, timeout=600
        )
    return synthetic.question(texts[0])


def _milliseconds(tab: Tab, screen: str, params: dict[str, str]) -> float:
    """From a change of the address until the screen is painted, by the page's own clock."""
    script = """async ([screen, params]) => {
        const painted = () => new Promise(requestAnimationFrame);
        location.hash = "#/lost";
        await new Promise((done) => addEventListener("hashchange", done, { once: true }));
        const began = performance.now();
        location.hash = `#/${screen}?${new URLSearchParams(params)}`;
        while (!document.querySelector(".content .region")) await painted();
        while (document.querySelector(".content [aria-busy]")) await painted();
        await painted();
        return performance.now() - began;
    }"""
    taken: float = tab.evaluate(script, [screen, params])
    assert not tab.get_by_role("alert").count(), tab.locator(".content").inner_text()
    return taken


def _screens(query: str) -> dict[str, tuple[str, dict[str, str]]]:
    return {
        "memories": ("memories", {}),
        "memories with one tag in ten": ("memories", {"tags": "tag3"}),
        "memories that hold": ("memories", {"show": "holding"}),
        "one memory": ("memory", {"id": "m7"}),
        "search": ("search", {"q": query}),
        "context": ("context", {"q": query}),
        "threads": ("threads", {}),
        "a thread of 100": ("thread", {"thread": "t0"}),
        "review": ("review", {}),
    }


def main(size: int = 100_000) -> None:
    report, port = Report("inspector"), free_port()
    with tempfile.TemporaryDirectory() as folder, Client(f"127.0.0.1:{port}") as frog:
        flags = ["--data", folder, "--port", port, "--embedder", "none", "--http-port", port + 4]
        with child([*WOODFROG, "serve", "memory", *flags], Path(folder, "log")), chromium() as app:
            wait_until(frog.status, ignoring=WoodfrogError)
            screens = {str(n): _screens(_fill(frog, str(n), n)) for n in (_SMALL, size)}
            tab, rows = Tab(app, port), {}
            tab.open("memories")
            for name in screens[str(size)]:
                times: dict[str, list[float]] = {namespace: [] for namespace in screens}
                for namespace in list(screens) * _ROUNDS:
                    screen, params = screens[namespace][name]
                    times[namespace].append(_milliseconds(tab, screen, params | {"ns": namespace}))
                small, large = map(median, times.values())
                rows[name] = {
                    f"{_SMALL}, ms": small,
                    f"{size:,}, ms": large,
                    "ratio": large / small,
                }
            report.table("Screen, median", rows)

            began = time.perf_counter()
            frog.status()
            status = time.perf_counter()
            frog.erase_namespace(str(size), expected_count=size, validate_only=True, timeout=600)
            calls = {
                "status": status - began,
                "what an erasure would take": time.perf_counter() - status,
            }
            report.table("Call", {name: {"ms": taken * 1000} for name, taken in calls.items()})


if __name__ == "__main__":
    typer.run(main)
