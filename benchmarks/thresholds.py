"""Measures near-duplicate thresholds for a model: `python -m benchmarks.thresholds MODEL`.

A type's threshold is the highest hundredth that still reports nine in ten of its rewordings.
"""

import csv
import math
import tempfile
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedding import embed
from benchmarks.report import Report
from benchmarks.running import embedder_address, trio
from woodfrog.v1.embedder_pb2 import ROLE_DOCUMENT


def main(model: str) -> None:
    with (Path(__file__).parent / "data/pairs.csv").open() as file:
        rows = list(csv.DictReader(file))
    with tempfile.TemporaryDirectory() as folder, trio(Path(folder), "--model", model) as (frog, _):
        columns = {
            name: embed(embedder_address(frog), [row[name] for row in rows], ROLE_DOCUMENT)
            for name in list(rows[0])[1:]
        }
    facts, types, table = columns.pop("fact"), np.array([row["type"] for row in rows]), {}
    cosines = {name: (facts * vectors).sum(axis=1) for name, vectors in columns.items()}
    for kind in dict.fromkeys(types):
        bar = math.floor(
            100 * np.quantile(cosines["reworded"][types == kind], 0.1, method="higher")
        )
        bar /= 100
        flagged = {name: int((each[types == kind] >= bar).sum()) for name, each in cosines.items()}
        table[str(kind)] = {
            "threshold": f"{bar:.2f}",
            "pairs": int((types == kind).sum()),
        } | flagged
    Report("thresholds").table(model, table)


if __name__ == "__main__":
    typer.run(main)
