"""What the ledger stores about embeddings: models, vectors, and texts that wait for one."""
