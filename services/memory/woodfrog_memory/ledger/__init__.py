"""The ledger: the one source of truth, in SQLite or PostgreSQL.

Functions here take a connection from `Database.read` or `Database.write`, and never commit.
"""
