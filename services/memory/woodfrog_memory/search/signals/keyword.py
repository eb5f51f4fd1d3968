"""A memory scores for sharing words with the query."""

from woodfrog_memory.search.signals.evidence import Evidence, Scores


def score(evidence: Evidence, so_far: Scores) -> Scores:
    words = evidence.words
    return words.by_key(words.scores.sum(axis=1) * words.scale)
