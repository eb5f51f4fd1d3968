"""Getting vectors: the link to each embedder, the backlog's workers, and changes of model.

A space is a set of memories that share one embedding model. A generation is one space's vectors
under one model: a space has one live generation, and a second while it moves to another model.
"""
