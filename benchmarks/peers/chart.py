"""Draws the README's chart: `python -m benchmarks.peers.chart RESULTS.json CHART.svg`."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

PANELS = [
    ("recall@10", "Recall@10 (higher is better)", "{:.2f}"),
    ("p50 ms", "Search p50, ms (lower is better)", "{:.1f}"),
    ("memories/s", "Memories ingested a second", "{:.0f}"),
]
NAMES = ["Woodfrog", "Chroma", "LanceDB", "mem0"]

results, chart = map(Path, sys.argv[1:])
rows = json.loads(results.read_text())["system"]
plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "woodfrog", "font.family": "sans-serif"}
figure, axes = plt.subplots(1, len(PANELS), figsize=(9, 2), sharey=True, layout="constrained")
for panel, (column, title, form) in zip(axes, PANELS, strict=True):
    values = [rows[name][column] for name in NAMES]
    bars = panel.barh(NAMES, values, color=["#3d7a4a", *["#a8a8a8"] * len(NAMES[1:])])
    panel.bar_label(bars, fmt=form, padding=3)
    panel.set(xticks=[], xlim=(0, 1.2 * max(values)))
    panel.set_title(title, loc="left", fontsize=10)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
axes[0].invert_yaxis()
figure.savefig(chart, metadata={"Date": None, "Creator": None} if chart.suffix == ".svg" else None)
