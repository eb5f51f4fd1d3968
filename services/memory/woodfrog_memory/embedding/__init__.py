"""Getting vectors: the link to an embedder, the indexer, and the spaces that they serve."""
