"""Copies of small namespaces, kept in the service's memory so that a search needs little SQL.

A search checks the copy against its own snapshot of the ledger before it uses it. So a copy is
never out of date, whichever replica wrote last.

`cache.py` decides which namespaces are kept. `loading.py` brings a copy up to date, `copy.py` holds
it, and `in_scope.py` answers a search's questions from it.
"""
