"""The implementations of `index.vector_index`, and the choice between them."""
