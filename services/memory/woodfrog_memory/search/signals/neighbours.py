"""A memory scores for how well the memories around it in its thread match.

In a conversation, one turn often names the subject and the next gives the answer.
"""

import numpy as np

from woodfrog_memory.search.signals.evidence import Evidence, Scores

# Guessed: the share of a neighbour's word that counts, by the neighbour's distance. -1 is the
# memory before.
_SHARES = {-2: 0.7, -1: 0.9, 1: 0.6, 2: 0.5}
DISTANCES = tuple(_SHARES)
# Measured on LoCoMo's tuning conversations, with 30% of the turns taken out of their threads: at
# this weight, those are among the first five hits as often as the others.
_OWN_MEANING = 2.0


def words(evidence: Evidence, so_far: Scores) -> Scores:
    """The query's words that a memory lacks, and its neighbours have."""
    table, links = evidence.words, evidence.links
    if not (links and table.scores.size):
        return {}
    own, other = ([table.rows[link[side]] for link in links] for side in (0, 1))
    shares = np.array([_SHARES[link.distance] for link in links])
    widened = table.scores.copy()
    np.maximum.at(widened, own, table.scores[other] * shares[:, None])
    return table.by_key((widened - table.scores).sum(axis=1) * table.scale)


def meaning(evidence: Evidence, so_far: Scores) -> Scores:
    """How close in meaning the closest of its neighbours is.

    A memory in no thread, such as a fact, has no neighbours. If others do have them, its own
    closeness counts here instead, or any turn of a chat that matched as well would outrank it.
    """
    if not evidence.links:
        return {}
    found = {
        key: _OWN_MEANING * evidence.closeness[key]
        for key, facts in evidence.facts.items()
        if key in evidence.closeness and not facts.thread
    }
    for key, neighbour, _ in evidence.links:
        if (closeness := evidence.closeness.get(neighbour, 0)) > found.get(key, 0):
            found[key] = closeness
    return found


def answer(evidence: Evidence, so_far: Scores) -> Scores:
    """How well the memory before it matches, if that one asks a question."""
    table = evidence.words
    return {
        key: evidence.closeness.get(asked, 0)
        + float(table.scores[table.rows[asked]].sum()) * table.scale
        for key, asked, distance in evidence.links
        if distance == -1 and evidence.shapes[asked].asks
    }
