"""Widens a keyword search to the words that a query's rare words may be slips of.

Only the searched namespaces' own words are tried, so no other tenant's words can show.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from woodfrog_memory.ledger.lookup.keyword_table import LENGTH_BITS
from woodfrog_memory.ledger.reading import postings
from woodfrog_memory.ledger.reading.reads import View
from woodfrog_memory.search.legs import bm25
from woodfrog_memory.text import slips, terms

# All of these are guessed. A shorter word is one letter away from too many others.
_SHORTEST_NAME, _SHORTEST_WORD, _LONGEST = 4, 5, 24
# A name that no more than this many memories hold may be misspelt in those too.
_RARE = 3
# These bound the cost: words for each query, words times namespaces, and readings of each word.
_MOST_WORDS, _MOST_TRIES, _MOST_READINGS = 3, 16, 4
# Measured: nearly all of the cost is in varying a word's first letters, 2 to 3 ms of it. So in a
# longer question this many are taken to be right, except in one unknown name.
_RIGHT_LETTERS = 3
# What a slip scores, as a share of the exact word.
_WEIGHT = 0.5
# For relevance: how likely it is that an unknown name, or other word, was a slip of a stored one.
_NAME_CHANCE, _WORD_CHANCE = 0.9, 0.5


class Reading(NamedTuple):
    #: The query's term, and the stored ones that it may have meant.
    term: str
    meant: Sequence[str]
    chance: float


def find(
    view: View, query: str, found: bm25.TermScores, well_spelt: Collection[str]
) -> list[Reading]:
    """What some of the query's terms may be slips of. Those in `well_spelt` are not looked at."""
    absent, rare = (bm25.rarity(count, view.documents) for count in (0, _RARE))
    rarities = {t: r for t, r in zip(found.terms, found.rarities, strict=True) if r >= rare}
    short = len(found.terms) <= _MOST_WORDS
    suspects = []
    for term, word in terms.spellings(query).items() if rarities else ():
        if term in rarities and term not in well_spelt and word.isalpha() and len(word) <= _LONGEST:
            name, unknown = word[0].isupper(), rarities[term] == absent
            shortest = _SHORTEST_NAME if unknown and (name or short) else _SHORTEST_WORD
            if (name or unknown) and len(word) >= shortest:
                suspects.append((not unknown, not name, term, word))
    readings = []
    most = min(_MOST_WORDS, _MOST_TRIES // len(view.namespace_keys))
    for n, (stored_too, ordinary, term, word) in enumerate(sorted(suspects)[:most]):
        thorough = short or not (n or stored_too or ordinary)
        variants = slips.of(word, 0 if thorough else _RIGHT_LETTERS)
        if stored := postings.known(view, variants) - set(found.terms):
            chance = _WORD_CHANCE if ordinary else _NAME_CHANCE
            readings.append(Reading(term, sorted(stored)[:_MOST_READINGS], chance))
    return readings


def added(view: View, matches: bm25.Matches, readings: Sequence[Reading]) -> bm25.Matches:
    """The matches, and those for the readings. Each scores less than any memory with the word."""
    for term, meant, chance in readings:
        exact = matches.by_term
        place = exact.terms.index(term)
        its = exact.places == place
        together = np.concatenate(postings.in_namespaces(view, meant))
        near = bm25.score(meant[:1], [together], LENGTH_BITS, view.documents, view.length).by_term
        kept = ~np.isin(near.keys, exact.keys[its])
        scores, rarities = near.scores[kept], list(exact.rarities)
        if its.any():
            scores = scores * min(1, exact.scores[its].min() / near.scores.max())
            share = 0.0
            exact = replace(exact, slips=(*exact.slips, (len(exact.terms), place)))
        else:
            # For relevance, a memory with the other spelling has part of the word.
            share = chance * rarities[place]
            rarities[place] -= share
        scores = _WEIGHT * scores
        near = bm25.TermScores(near.terms, [share], near.places[kept], near.keys[kept], scores)
        both = replace(exact, rarities=rarities).plus(near)
        keys, rows = np.unique(both.keys, return_inverse=True)
        totals = np.bincount(rows, both.scores).astype(np.float64)
        matches = replace(matches, keys=keys, scores=totals, by_term=both)
    return matches
