"""Tells whether an embedder serves the model that a space is bound to."""

from dataclasses import dataclass

import numpy as np

from woodfrog_memory.ledger.embeddings.generations import Model

#: The vector of this text is stored with each space, so the text can never change.
PROBE_TEXT = "The wood frog wakes in spring."
# Guessed. A provider's answers vary in the fourth decimal, and another model's are nowhere near.
_PROBE_TOLERANCE = 0.98


@dataclass(frozen=True)
class Ready:
    """An embedder that has answered a probe."""

    model: Model
    remote: bool

    def serves(self, model: Model) -> bool:
        mine = self.model
        if (mine.fingerprint, mine.dimension) != (model.fingerprint, model.dimension):
            return False
        if not self.remote:
            return True
        # A provider can replace a model and keep its name, so compare what the two give.
        probes = (np.frombuffer(each.probe, "<f4") for each in (mine, model))
        return bool(np.dot(*probes) >= _PROBE_TOLERANCE)
