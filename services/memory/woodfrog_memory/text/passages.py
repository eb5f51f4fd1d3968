"""Finds the part of a long text that matches a query."""

import bisect
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from woodfrog_memory.text import compounds

#: A text of up to this many characters is its own passage. Guessed: a paragraph.
SIZE = 800
# A passage is widened by up to this many characters on each side, to end with whole sentences.
_MARGIN = 150
# Guessed: lying in the window that is closest in meaning is worth this share of the query's words.
_MEANING = 0.25
# An excerpt may be this many times its size, rather than lose its last sentence.
_TOLERANCE = 1.15
# Later occurrences of a term are ignored, which bounds the work on a huge text.
_MOST_OCCURRENCES = 64
_SENTENCE_END = re.compile(r"[.!?]\s+|[\n。！？।]\s*")
# Latin and Greek letters that may carry accents, and the Russian letter yo.
_ACCENTED = re.compile("[\u00e0-\u024f\u1e00-\u1fff\u0390\u03ac-\u03b0\u03ca-\u03ce\u0451]")


class Passage(NamedTuple):
    """A range of characters. The end is not included."""

    start: int
    end: int


def find(text: str, terms: Mapping[str, float], closest: Passage | None = None) -> Passage:
    """The part of a text that holds the most of these query terms, by their weights.

    `closest` is the part that is closest to the query in meaning, if that is known. It is the
    passage when the text has none of the terms, or only slight ones elsewhere.
    """
    if len(text) <= SIZE:
        return Passage(0, len(text))
    folded, weights = _fold(text), list(terms.values())
    found = sorted((at, n) for n, term in enumerate(terms) for at in _occurrences(folded, term))
    bonus = _MEANING * sum(weights)
    best, most = None, bonus if closest else 0.0
    for span, worth in _stretches(found, weights):
        if closest and closest.start <= (span.start + span.end) // 2 < closest.end:
            worth += bonus
        if worth > most * (1 + 1e-9):
            best, most = span, worth
    if best is None:
        start, end = closest or (0, SIZE - _MARGIN)
        return _whole_sentences(text, start, end)
    spare = (SIZE - 2 * _MARGIN - (best.end - best.start)) // 2
    return _whole_sentences(text, best.start - spare, best.end + spare)


def narrow(text: str, passage: Passage, terms: Mapping[str, float], size: int) -> Passage:
    """The sentences of a passage that hold the most of these terms in about `size` characters."""
    start, end = passage
    if end - start <= size * _TOLERANCE or size >= SIZE:
        return passage
    folded = _fold(text[start:end])
    found = [(start + at, term) for term in terms for at in _occurrences(folded, term)]
    cuts = list(_cuts(text, passage, size))
    held = [{term for at, term in found if a <= at < b} for a, b in itertools.pairwise(cuts)]
    best, most = passage, -1.0
    for first in range(len(held)):
        last = max(first + 1, bisect.bisect(cuts, cuts[first] + size * _TOLERANCE) - 1)
        worth = math.fsum(terms[term] for term in set().union(*held[first:last]))
        if worth > most:
            best, most = Passage(cuts[first], cuts[last]), worth
    return best


def _cuts(text: str, passage: Passage, size: int) -> Iterator[int]:
    """Where sentences begin and end. One of more than `size` characters is cut between words."""
    at = passage.start
    yield at
    for end in (*(match.end() for match in _SENTENCE_END.finditer(text, *passage)), passage.end):
        while at < end:
            step = at + size // 2
            at = end if end - at <= size else text.rfind(" ", at + size // 4, step) + 1 or step
            yield at


def _stretches(
    found: Sequence[tuple[int, int]], weights: Sequence[float]
) -> Iterator[tuple[Passage, float]]:
    """For each occurrence, the stretch that ends with it, and the weight of its distinct terms."""
    counts, first, worth = [0] * len(weights), 0, 0.0
    for at, term in found:
        worth += 0 if counts[term] else weights[term]
        counts[term] += 1
        while at - found[first][0] >= SIZE - 2 * _MARGIN or counts[found[first][1]] > 1:
            left = found[first][1]
            counts[left] -= 1
            worth -= 0 if counts[left] else weights[left]
            first += 1
        yield Passage(found[first][0], at + 1), worth


def _occurrences(folded: str, term: str) -> Iterator[int]:
    """Where words begin with a term. That is far quicker than stemming the whole text."""
    if compounds.JOINT in term.rstrip(compounds.JOINT):
        words = map(re.escape, term.split(compounds.JOINT))
        found = re.finditer(compounds.SEPARATOR.join(words) + r"(?![^\W_])", folded)
        yield from (match.start() for match in itertools.islice(found, _MOST_OCCURRENCES))
        return
    # A stem is the start of its word, except that "happy" becomes "happi".
    needle = _fold(term.removesuffix("i") if len(term) > 3 else term)
    # A long term may also be part of an identifier, and unspaced scripts mark no word's start.
    anywhere = len(needle) > 4 or needle >= "\u0e00"
    at = -1
    for _ in range(_MOST_OCCURRENCES):
        at = folded.find(needle, at + 1)
        while at > 0 and not anywhere and folded[at - 1].isalpha():
            at = folded.find(needle, at + 1)
        if at < 0:
            return
        yield at


def _whole_sentences(text: str, start: int, end: int) -> Passage:
    """Widen a range to the nearest ends of sentences, or else of words."""
    start, end = max(start, 0), min(end, len(text))
    low, high = max(start - _MARGIN, 0), min(end + _MARGIN, len(text))
    if before := [match.end() for match in _SENTENCE_END.finditer(text, low, start)]:
        start = before[-1]
    else:
        start = low and (text.rfind(" ", low, start) + 1 or start)
    if after := _SENTENCE_END.search(text, end, high):
        end = after.start() + len(after[0].rstrip())
    else:
        end = high if high == len(text) else max(text.find(" ", end, high), end)
    return Passage(start, end)


def _fold(text: str) -> str:
    """Lower case without accents. Every character keeps its place."""
    # The dotted capital I is the one letter whose lower case is two characters long.
    text = text.replace("İ", "i").lower()
    return text if text.isascii() else _ACCENTED.sub(_plain, text)


def _plain(letter: re.Match[str]) -> str:
    return unicodedata.normalize("NFD", letter[0])[0]
