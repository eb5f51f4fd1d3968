"""Cuts long texts into chunks, to keep calls small. The embedder cuts each chunk into windows."""

from collections.abc import Iterator, Sequence

CHUNK_CHARACTERS = 8000
# A sentence that straddles a cut is whole in the next chunk.
_OVERLAP = 300


def cut(text: str) -> list[str]:
    """Overlapping chunks that cover the text, cut at spaces where it has any."""
    chunks, start = [], 0
    while len(text) - start > CHUNK_CHARACTERS:
        end = _space_before(text, start + CHUNK_CHARACTERS)
        chunks.append(text[start:end])
        start = _space_before(text, end - _OVERLAP)
    return [chunk for chunk in (*chunks, text[start:]) if chunk.strip()]


def calls(chunks: Sequence[str], characters: int) -> Iterator[Sequence[str]]:
    """Consecutive groups of chunks, each within `characters` or of one chunk."""
    start, used = 0, 0
    for at, chunk in enumerate(chunks):
        if at > start and used + len(chunk) > characters:
            yield chunks[start:at]
            start, used = at, 0
        used += len(chunk)
    if start < len(chunks):
        yield chunks[start:]


def _space_before(text: str, position: int) -> int:
    space = text.rfind(" ", position - 100, position)
    return position if space < 0 else space
