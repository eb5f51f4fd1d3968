"""A memory scores for sharing words with the query."""

from woodfrog_memory.search.signals import scaling
from woodfrog_memory.search.signals.evidence import Evidence, Scores


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if not (leg := evidence.keyword_leg):
        return {}
    # A name that is in every other memory is little evidence. So the whole leg counts for less if
    # even its best match is worth less than one unique word.
    weight = min(1, leg[0][1] / evidence.unique_word_score)
    # A short leg holds every match, so the memories outside it are known to score 0.
    return {key: gain * weight for key, gain in scaling.gains(leg, floor=0).items()}
