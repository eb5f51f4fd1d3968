"""Backup and restore: verified copies of the ledger, in SQLite or PostgreSQL."""
