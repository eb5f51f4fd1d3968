"""Where to cut a text that is longer than the model's window."""

import math

# Windows overlap by an eighth, so that a sentence at a cut is whole in one of them. Guessed.
_OVERLAP_SHARE = 8


def spans(length: int, size: int) -> list[tuple[int, int]]:
    """The fewest overlapping spans of at most `size` that cover `length`.

    They are equally long, since a last window of a few words would give a poor vector.
    """
    if length <= size:
        return [(0, length)]
    overlap = size // _OVERLAP_SHARE
    count = math.ceil((length - overlap) / (size - overlap))
    starts = [(length - overlap) * number // count for number in range(count + 1)]
    return [(starts[number], starts[number + 1] + overlap) for number in range(count)]


def of_text(text: str, size: int) -> list[str]:
    """Windows of at most `size` UTF-8 bytes, for a model whose tokenizer is not known.

    A character that is cut in two is dropped from that window; its neighbour holds it whole.
    """
    data = text.encode()
    return [data[start:end].decode(errors="ignore") for start, end in spans(len(data), size)]


def halves(window: str) -> tuple[str, str]:
    """Two overlapping windows in place of one that proved too long."""
    middle, margin = len(window) // 2, len(window) // (2 * _OVERLAP_SHARE)
    return window[: middle + margin], window[middle - margin :]
