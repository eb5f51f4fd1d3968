"""Reads JSON Lines, a JSON array, or indented objects one after another, a row at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from woodfrog.errors import Reason
from woodfrog.transfer.rows import LONGEST, BadRow, Row

_CHUNK = 1 << 16
_SEPARATORS = re.compile(r"[\s,]*")
# An array, or an object whose first line is only its brace.
_SPANS_LINES = re.compile(r"\s*(\[\s*([{\]]|$)|\{[ \t]*\n)")
# A comment or a Markdown fence above an array. Read by lines, each of its lines would be an error.
_WRAPPED_ARRAY = re.compile(r"\s*(?:(?:```|//|#).*\n\s*)+\[")


def _decode(text: str, start: int) -> tuple[Any, int, str | None]:
    """A value, where it ends, and a key that one of its objects repeats."""
    repeated = []

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        seen: dict[str, Any] = {}
        for key, value in pairs:
            if key in seen:
                repeated.append(key)
            seen[key] = value
        return seen

    value, end = json.JSONDecoder(object_pairs_hook=as_object).raw_decode(text, start)
    return value, end, f"the key {repeated[0]!r} appears twice" if repeated else None


def _complaint(error: ValueError | RecursionError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)


def parse_json(text: str) -> Any:
    """One JSON value, or a ValueError that says what is wrong."""
    try:
        value, end, problem = _decode(text, len(text) - len(text.lstrip()))
        if text[end:].strip():
            raise json.JSONDecodeError("Extra data", text, end)
    except (ValueError, RecursionError) as error:
        problem = _complaint(error)
    if problem:
        raise ValueError(problem)
    return value


def read(file: TextIO) -> Iterator[Row | BadRow]:
    head = file.read(_CHUNK)
    file.seek(0)
    if _WRAPPED_ARRAY.match(head):
        raise Reason.INVALID_ARGUMENT.error(
            "JSON has no comments or ``` fences: remove those around the array"
        )
    return _values(file) if _SPANS_LINES.match(head) else _lines(file)


def _row(line: int, value: object) -> Row | BadRow:
    if isinstance(value, dict):
        return Row(line, value)
    return BadRow(line, 'a row is a JSON object, such as {"text": "..."}')


def _lines(file: TextIO) -> Iterator[Row | BadRow]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST), ""), 1):
        if len(line) == LONGEST and not line.endswith("\n"):
            while (rest := file.readline(LONGEST)) and not rest.endswith("\n"):
                pass
            yield BadRow(number, f"the line is longer than the limit of {LONGEST:,} characters")
        # Files that were joined keep their byte-order marks.
        elif line := line.removeprefix("\ufeff").rstrip():
            try:
                yield _row(number, parse_json(line))
            except ValueError as error:
                yield BadRow(number, str(error))


def _values(file: TextIO) -> Iterator[Row | BadRow]:
    # Streaming parsers give no line numbers, so the standard one is run over a sliding window.
    text, start, line, in_array = "", 0, 1, False

    def advance(to: int) -> None:
        nonlocal start, line
        line, start = line + text.count("\n", start, to), to

    def read_more() -> bool:
        nonlocal text, start
        kept = len(text) - start
        if more := file.read(max(_CHUNK, kept)) if kept < LONGEST else "":
            text, start = text[start:] + more, 0
        return bool(more)

    while True:
        advance(_SEPARATORS.match(text, start).end())  # type: ignore[union-attr]
        if start == len(text):
            if read_more():
                continue
            if in_array:
                yield BadRow(line, "the array is not closed, so the file may have been cut short")
            return
        if text[start] == ("]" if in_array else "["):
            in_array = not in_array
            advance(start + 1)
            continue
        try:
            value, end, problem = _decode(text, start)
        except (ValueError, RecursionError) as error:
            if read_more():
                continue
            advance(getattr(error, "pos", start))
            yield BadRow(line, f"{_complaint(error)}; nothing after this could be read")
            return
        yield BadRow(line, problem) if problem else _row(line, value)
        advance(end)
