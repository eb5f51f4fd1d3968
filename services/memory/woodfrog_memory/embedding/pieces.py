"""Cuts long texts, so that no call to the embedder is large. It cuts each piece into windows."""

from collections.abc import Iterator, Sequence

PIECE_CHARACTERS = 8000
# A sentence that straddles a cut is whole in the next piece.
_OVERLAP = 300


def cut(text: str) -> list[str]:
    """Overlapping pieces that cover the text, cut at spaces where it has any."""
    pieces, start = [], 0
    while len(text) - start > PIECE_CHARACTERS:
        end = _space_before(text, start + PIECE_CHARACTERS)
        pieces.append(text[start:end])
        start = _space_before(text, end - _OVERLAP)
    return [piece for piece in (*pieces, text[start:]) if piece.strip()]


def calls(pieces: Sequence[str], characters: int) -> Iterator[Sequence[str]]:
    """Consecutive groups of pieces, each within `characters` or of one piece."""
    start, used = 0, 0
    for at, piece in enumerate(pieces):
        if at > start and used + len(piece) > characters:
            yield pieces[start:at]
            start, used = at, 0
        used += len(piece)
    if start < len(pieces):
        yield pieces[start:]


def _space_before(text: str, position: int) -> int:
    space = text.rfind(" ", position - 100, position)
    return position if space < 0 else space
