"""Prints tables as Markdown, ready for the docs, and keeps them as JSON."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from benchmarks.running import RESULTS

Table = Mapping[str, Mapping[str, object]]


class Report:
    def __init__(self, name: str) -> None:
        RESULTS.mkdir(parents=True, exist_ok=True)
        self.path = RESULTS / f"{name}.json"
        self._tables: dict[str, Table] = {}
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        cpu = next((line.split(":")[1].strip() for line in lines if "model name" in line), "CPU")
        print(f"# {name}, on {len(os.sched_getaffinity(0))} cores of {cpu}", flush=True)

    def table(self, title: str, rows: Table) -> None:
        self._tables[title] = rows
        self.path.write_text(json.dumps(self._tables, indent=1))
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        lines = [[title, *columns], ["---"] * (1 + len(columns))]
        lines += [[name, *(_cell(row.get(c, "")) for c in columns)] for name, row in rows.items()]
        print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{4 if abs(value) <= 1 else 1}f}"
