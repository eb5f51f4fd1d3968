"""Embedding spaces: the connection to each embedder, the backlog worker, and model changes."""
