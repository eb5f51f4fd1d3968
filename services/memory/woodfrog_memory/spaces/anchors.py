"""Measures how close a query is to texts that have nothing to do with it.

Each model uses its own part of the cosine's range: unrelated texts are at about 0.75 for one, and
at 0 for another. So the model embeds a few fixed sentences, the anchors, and a query's usual cosine
to them is the zero from which its matches are measured. They travel with the first queries, so they
need no call of their own.
"""

from collections.abc import Sequence

import numpy as np

from woodfrog_memory.ledger.embeddings.vectors import Windows

TEXTS = (
    "The ferry leaves the harbour twice a day.",
    "I finally fixed the leaking tap upstairs.",
    "Copper conducts heat better than iron.",
    "Could you send me the invoice again?",
    "She has played chess since she was six.",
    "The function returns an empty list on error.",
    "We had lentil soup and bread for lunch.",
    "Parliament passed the law after a long debate.",
    "Thanks, that sounds like a good plan!",
    "Owls can turn their heads a long way.",
    "He is saving up for a pair of skates.",
    "What colour were the curtains in the hotel?",
)


class Anchors:
    """The anchors' vectors under one model."""

    def __init__(self) -> None:
        self._found: dict[str, Windows | None] = {}
        self._matrix: Windows | None = None
        self._at_once = len(TEXTS)

    def wanted(self) -> list[str]:
        """The anchors to embed with the next query."""
        return [text for text in TEXTS if text not in self._found][: self._at_once]

    def failed(self) -> None:
        """The call failed. In case the anchors made it too slow, send them one at a time."""
        self._at_once = 1

    def add(self, texts: Sequence[str], found: Sequence[Windows | None]) -> None:
        if texts:
            self._found.update(zip(texts, found, strict=True))
            usable = [windows[0] for windows in self._found.values() if windows is not None]
            self._matrix = np.stack(usable) if usable else None

    def unrelated(self, query: Windows) -> float:
        """The mean cosine, without the closest quarter, which may share the query's subject."""
        if self._matrix is None:
            return 0
        cosines = sorted((self._matrix @ query).tolist())
        kept = cosines[: len(cosines) - len(cosines) // 4]
        return float(sum(kept) / len(kept))
