"""Of the stored facts nearest to a new one, those that it may replace. This only advises.

No threshold on similarity finds them: "Ana moved to Lisbon" is no closer to "Ana lives in Porto"
than many facts about Ana are to each other. So the wording says whether to list any, and which.
"""

from collections import Counter
from collections.abc import Mapping

from woodfrog_memory.text import aspects, terms

# These were measured, on the tuning part of `benchmarks/changes.py`. The unit of the weights is the
# range of the candidates' similarities, which makes them the same for every model.
CANDIDATES = 16
_SAME_ASPECT = 0.6
_RARE_TERMS = 0.5
_BEHIND_THE_BEST = 1.0


def among(text: str, nearest: Mapping[int, tuple[str, float]]) -> list[int]:
    """Their keys, likeliest first. `nearest` has each candidate's text and similarity."""
    # A copy of the text itself would leave all the others far behind.
    nearest = {key: each for key, each in nearest.items() if each[0] != text}
    if not nearest:
        return []
    own_terms, own_aspects, changed = _terms(text), aspects.of(text), aspects.tells_of_change(text)
    their_terms = {key: _terms(other) for key, (other, _) in nearest.items()}
    holders = Counter(term for each in their_terms.values() for term in each)
    similarities = [similarity for _, similarity in nearest.values()]
    low, high = min(similarities), max(similarities)
    scores, likely = {}, []
    for key, (other, similarity) in nearest.items():
        shared = own_terms & their_terms[key]
        same_aspect = bool(own_aspects and own_aspects & aspects.of(other))
        scores[key] = (
            (similarity - low) / (high - low or 1)
            + _SAME_ASPECT * same_aspect
            + _RARE_TERMS * min(1, sum(1 / holders[term] for term in shared))
        )
        # This one needs no English: the same sentence, with another name or number in it.
        reworded = len(shared) >= max(2, len(own_terms) / 2, len(their_terms[key]) / 2)
        if changed or reworded or (same_aspect and (shared or similarity == high)):
            likely.append(key)
    least = max(scores.values()) - _BEHIND_THE_BEST
    return sorted((key for key in likely if scores[key] >= least), key=lambda key: -scores[key])


def _terms(text: str) -> set[str]:
    return set(terms.of_query(text)[0])
