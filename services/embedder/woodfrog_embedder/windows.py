"""Where to cut a text that is longer than the model's window."""

import math

# A sentence that straddles a cut is whole in one of the two windows. Guessed.
_OVERLAP_SHARE = 8


def spans(length: int, size: int) -> list[tuple[int, int]]:
    """The fewest overlapping spans of at most `size` that cover `length`.

    They are equally long, as a short last window would be a vector of almost nothing.
    """
    if length <= size:
        return [(0, length)]
    overlap = size // _OVERLAP_SHARE
    count = math.ceil((length - overlap) / (size - overlap))
    starts = [(length - overlap) * number // count for number in range(count + 1)]
    return [(starts[number], starts[number + 1] + overlap) for number in range(count)]


def of_text(text: str, size: int) -> list[str]:
    """Windows of at most `size` UTF-8 bytes, which follow tokens better than characters do.

    A character that is cut in two is dropped at that edge. The overlap holds it whole.
    """
    data = text.encode()
    return [data[start:end].decode(errors="ignore") for start, end in spans(len(data), size)]
