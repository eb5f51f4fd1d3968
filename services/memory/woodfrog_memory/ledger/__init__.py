"""The ledger: the database that holds every memory, in SQLite or PostgreSQL.

All of the service's SQL is in this package. Most functions take a connection as their first
argument, and never commit. Other packages run one by passing it to `Database.read` or
`Database.write`, which supply the connection and the transaction.
"""
