"""Runs backups, on request or on a schedule. `ledger.backup` does the copying."""
