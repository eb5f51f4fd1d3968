"""Reads CSV and TSV as people and spreadsheets save them."""

import csv
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TextIO

from woodfrog.errors import Reason
from woodfrog.transfer.rows import LONGEST, BadRow, Row

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50


def read(
    file: TextIO, field_name: Callable[[str], str], note: Callable[[str], None]
) -> Iterator[Row | BadRow]:
    """The rows below the header, which is the first line that has a `text` column."""
    csv.field_size_limit(LONGEST)
    above, delimiter, header = _find_header(file, field_name)
    if above > 1:
        note(f"the header is on line {above}; the lines above it are not imported")
    names = [field_name(cell) for cell in header]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise Reason.INVALID_ARGUMENT.error(f"line {above}: two columns are named {twice[0]!r}")
    # Without `strict`, a stray quote silently changes a text or swallows the rows after it.
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = above + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            last = above + reader.line_num
            lost = f"; lines {line} to {last} were not imported" if last > line else ""
            advice = 'put the cell in quotes, and double each quote inside it ("")'
            yield BadRow(line, f"broken quoting ({error}): {advice}{lost}")
            continue
        if any(cells[len(header) :]):
            problem = f"it has {len(cells)} cells, and the header {len(header)}"
            yield BadRow(line, f"{problem}: put a cell that holds {delimiter!r} in quotes")
        elif any(cells) and cells != header:
            named = enumerate(zip(header, cells, strict=False), 1)
            yield Row(line, {name or f"column_{n}": cell for n, (name, cell) in named if cell})


def _find_header(file: TextIO, field_name: Callable[[str], str]) -> tuple[int, str, list[str]]:
    lines = iter(lambda: file.readline(LONGEST), "")
    first = ""
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES), 1):
        first = first or line.strip()
        for delimiter in _DELIMITERS:
            parsed = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in parsed]
            if "text" in map(field_name, cells):
                return number, delimiter, cells
    raise Reason.INVALID_ARGUMENT.error(
        f"no header with a `text` column; line 1 is {first[:120]!r}. "
        "Add a header, or name the column with --rename COLUMN=text"
    )
