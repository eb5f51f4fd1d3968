"""Finds a table's header among its first lines. If two lines could be it, neither is chosen."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.fields import ALL
from woodfrog.transfer.fields import Reading, folded

WITHIN_LINES = 50
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Record:
    """A row as one delimiter splits it. With a quoted line break, it takes several lines."""

    delimiter: str
    first: int
    last: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def width(self) -> int:
        """Spreadsheets pad a title with empty cells, so those at the end do not count."""
        return max((place for place, cell in enumerate(self.cells, 1) if cell), default=0)

    def __str__(self) -> str:
        return f"line {self.first} ({', '.join(self.filled)[:200]})"


def find(lines: list[str], reading: Reading) -> Record:
    records = [each for delimiter in _DELIMITERS for each in _records(lines, delimiter)]
    if reading.header_line:
        records = [each for each in records if each.first == reading.header_line]
    records.sort(key=lambda each: (each.first, -len(each.filled)))
    named = [each for each in records if "text" in map(reading.field_name, each.cells)]
    if not named:
        raise _no_text(max(records, key=lambda each: len(each.filled), default=None))
    header = named[0]
    if not _only_fields(header, reading) and (rival := _table_around(header, records)):
        raise _no_text(rival, f"If {header} is the header, pass --header-line {header.first}. ")
    for other in named:
        same = {*map(reading.field_name, other.filled)} == {*map(reading.field_name, header.filled)}
        if other.first > header.last and _only_fields(other, reading) and not same:
            raise Reason.INVALID_ARGUMENT.error(
                f"{header} and {other} could each be the header: choose with --header-line"
            )
    return header


def _records(lines: list[str], delimiter: str) -> Iterator[Record]:
    reader, first = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    for cells in reader:
        if any(trimmed := [cell.strip() for cell in cells]):
            yield Record(delimiter, first, reader.line_num, trimmed)
        first = reader.line_num + 1


def _only_fields(record: Record, reading: Reading) -> bool:
    """Whether it names several fields and nothing else, which a row of data hardly ever does."""
    names = [reading.field_name(cell) for cell in record.filled]
    known = all(folded(name) in ALL or name.startswith("metadata.") for name in names)
    return known and len(names) == len(set(names)) > 1


def _table_around(candidate: Record, records: list[Record]) -> Record | None:
    """The header of a table in which the candidate would be a row, or a part of one."""
    for row in records:
        if not row.first <= candidate.first <= row.last or (row.width == 1 and row != candidate):
            continue
        above = [r for r in records if r.delimiter == row.delimiter and r.last < row.first]
        for other in above:
            if len(other.filled) > 1 and other.width >= row.width:
                return other
        # In a single column, only an empty line tells a title from a header.
        if row.width == 1 and above and above[-1].last + 1 == row.first:
            return above[0]
    return None


def _no_text(likely: Record | None, otherwise: str = "") -> WoodfrogError:
    where = f": the columns seem to be those of {likely}" if likely else ""
    return Reason.INVALID_ARGUMENT.error(
        f"no header with a `text` column{where}. "
        f"Add a header, or name the column with --rename COLUMN=text. {otherwise}".rstrip()
    )
