"""Makes and restores verified copies of the ledger, in SQLite or PostgreSQL."""
