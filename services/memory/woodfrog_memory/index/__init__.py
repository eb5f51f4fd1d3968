"""The vector index: derived from the ledger, and rebuilt from it whenever it is in doubt."""
