"""The peak memory of reading a large ChatGPT export: the reader alone, with no service behind it.

The export is synthetic: one line, as ChatGPT writes it, of conversations with 40 messages each.
"""

import json
import multiprocessing
import os
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.report import Report
from benchmarks.running import peak_megabytes
from woodfrog.transfer import sources
from woodfrog.transfer.fields import Reading


def write(path: Path, size: int) -> None:
    mapping = {
        str(n): {
            "parent": str(n - 1),
            "message": {
                "author": {"role": ("user", "assistant")[n % 2]},
                "create_time": 1_700_000_000 + n,
                "content": {"content_type": "text", "parts": ["The café is open. " * 100]},
            },
        }
        for n in range(40)
    }
    chat = json.dumps({"id": "ID", "title": "Chat", "current_node": "39", "mapping": mapping})
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        for n in range(size // len(chat) + 1):
            file.write((("," if n else "[") + chat.replace("ID", str(n), 1)).encode())
        file.write(b"]")


def read(path: Path) -> dict[str, float]:
    with sources.open_source(path, "json", Reading(), print) as source:
        count = sum(isinstance(item, sources.Item) for item in source.items)
    peak = peak_megabytes(os.getpid())
    return {"messages": count, "peak resident MB": peak, "CPU seconds": time.process_time()}


def main(sizes: Annotated[list[int] | None, typer.Option("--megabytes")] = None) -> None:
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes or (10, 1000):
            write(path := Path(folder) / "export.zip", size * 10**6)
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                rows[f"{size:,} MB"] = fresh.apply(read, [path])
    Report("exports").table("unpacked", rows)


if __name__ == "__main__":
    typer.run(main)
