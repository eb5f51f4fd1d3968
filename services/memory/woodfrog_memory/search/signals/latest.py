"""If the query asks how things stand now, the newer of two like matches scores more."""

from woodfrog_memory.search.signals.evidence import Evidence, Scores

# Guessed. Matches are alike if they have over this share of the best score. The newest of them
# overtakes the best if it has about three quarters of that score.
_ALIKE, _WEIGHT = 0.5, 0.5


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if not (evidence.intent.present and so_far):
        return {}
    floor = _ALIKE * max(so_far.values())
    alike = [key for key, value in so_far.items() if value > floor]
    # Of two memories from one moment, the one that was written later is the newer.
    alike.sort(key=lambda key: (evidence.facts[key].moment, key))
    return {
        key: _WEIGHT * (so_far[key] - floor) / (1 - _ALIKE) * place / (len(alike) - 1)
        for place, key in enumerate(alike)
        if place
    }
