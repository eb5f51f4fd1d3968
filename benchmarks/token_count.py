"""The error of the token estimate, against OpenAI's tokenizers, which tiktoken downloads.

Each argument is a data set's folder, a gettext catalogue (.mo), or any other text file. The texts
are joined into pieces of about 2,000 characters, the size of a small context.
"""

import gettext
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import tiktoken
import typer

from benchmarks.dataset import Dataset
from benchmarks.report import Report
from woodfrog_memory.text import token_count

_PIECE, _MOST_PIECES = 2000, 40


def texts(path: Path) -> Iterator[tuple[str, str]]:
    """Each text, with the name of its row in the table."""
    if path.is_dir():
        data = Dataset.read(path)
        for namespace, rows in data.memories.items():
            name = namespace if len(data.memories) <= 3 else data.name
            yield from ((name, row["text"]) for row in rows)
    elif path.suffix == ".mo":  # LANGUAGE/LC_MESSAGES/NAME.mo
        with path.open("rb") as file:
            translations = vars(gettext.GNUTranslations(file))["_catalog"]
        yield from ((path.parts[-3], text) for source, text in translations.items() if source)
    else:
        yield from ((path.suffix, line) for line in path.read_text().splitlines())


def pieces(lines: Iterable[str]) -> Iterator[str]:
    piece = ""
    for line in filter(None, lines):
        piece += line + "\n"
        if len(piece) >= _PIECE:
            yield piece
            piece = ""


def main(paths: Annotated[list[Path], typer.Argument(exists=True)]) -> None:
    lines = defaultdict(list)
    for path in paths:
        for name, text in texts(path):
            lines[name].append(text)
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for name, each in lines.items():
        found = list(pieces(each))
        found = found[:: len(found) // _MOST_PIECES + 1]
        estimates = np.array([token_count.of(piece) for piece in found])
        for encoding in map(tiktoken.get_encoding, ("o200k_base", "cl100k_base") if found else ()):
            ratios = estimates / [len(encoding.encode_ordinary(piece)) for piece in found]
            rows[name][f"{encoding.name}, median"] = f"{np.median(ratios):.2f}"
            rows[name][f"{encoding.name}, lowest"] = f"{ratios.min():.2f}"
    Report("token-count").table("estimate / real count", rows)


if __name__ == "__main__":
    typer.run(main)
