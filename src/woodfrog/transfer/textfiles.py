"""Reads plain text and Markdown: a memory for each paragraph, each line, or the whole file."""

import re
from collections.abc import Iterator
from typing import Literal, TextIO

from woodfrog.transfer.rows import LONGEST, Row

Split = Literal["paragraph", "line", "none"]

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}\s")


def read(file: TextIO, split: Split, *, markdown: bool) -> Iterator[Row]:
    """In Markdown, a heading stays with the paragraph below it, and a code block stays whole."""
    first, lines, size, has_body, fence = 0, list[str](), 0, False, ""

    def finish() -> Iterator[Row]:
        nonlocal size, has_body
        if lines:
            yield Row(first, {"text": "\n".join(lines).rstrip()})
        lines.clear()
        size, has_body = 0, False

    for number, raw in enumerate(file, 1):
        line = raw.rstrip("\n") if fence or split == "none" else raw.rstrip()
        is_heading = markdown and not fence and bool(_HEADING.match(line))
        ends_paragraph = has_body and not fence and (is_heading or not line)
        if split == "line" or (split == "paragraph" and ends_paragraph):
            yield from finish()
        if markdown and (match := _FENCE.match(line)):
            closes = fence and match[1].startswith(fence) and line.strip() == match[1]
            fence = "" if closes else fence or match[1]
        # What is past this size is refused anyway.
        if (lines or line.strip()) and size < LONGEST:
            first = first if lines else number
            lines.append(line)
            size += len(line) + 1
            has_body = has_body or bool(line and not is_heading)
    yield from finish()
