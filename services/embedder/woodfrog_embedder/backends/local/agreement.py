"""Whether a faster path gives the reference model's answers."""

import numpy as np

from woodfrog_embedder.backends.local.splitter import Splitter
from woodfrog_embedder.embedding import Floats
from woodfrog_embedder.queue.worker import Window

# Every text is meant to keep 0.99. The sample is small, so it must do better. Guessed.
_LEAST_COSINE = 0.995
# As a share of the range of the sample's scores. Guessed.
_MOST_SCORE_ERROR = 0.05

_QUERY = "How does the wood frog survive the winter?"
_TEXTS = (
    _QUERY,
    "ok",
    "The wood frog survives the winter frozen under leaves. Its liver floods its cells with "
    "glucose, its heart stops, and ice fills the spaces between its organs. In spring it thaws "
    "from the inside out, and within a day it is on its way to the pond where it hatched.",
    "Most frogs pass the cold months in the mud at the bottom of a pond.",
    "Invoice #4471: 3 x 250 mg, due 2031-07-09; see retry(n=5) in jobs/billing.py",
    "Der Frosch taut im Frühling auf. 林蛙在春天苏醒。",
)


def sample(splitter: Splitter, *, cross_encoder: bool) -> list[Window]:
    texts = splitter.pairs(_QUERY, _TEXTS) if cross_encoder else splitter.texts("", _TEXTS)
    return [window for text in texts for window in text]


def judge(expected: Floats, actual: Floats, *, cross_encoder: bool) -> tuple[bool, str]:
    """Whether they agree, and how closely in words. NaN agrees with nothing."""
    with np.errstate(all="ignore"):
        if cross_encoder:
            error = float(np.abs(actual - expected).max() / np.ptp(expected))
            return error <= _MOST_SCORE_ERROR, f"scores within {error:.1%} of the reference"
        norms = np.linalg.norm(expected, axis=1) * np.linalg.norm(actual, axis=1)
        cosine = float(((expected * actual).sum(axis=1) / norms).min())
    return cosine >= _LEAST_COSINE, f"cosine {cosine:.4f} to the reference"
