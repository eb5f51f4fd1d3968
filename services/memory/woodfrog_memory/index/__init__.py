"""The vector index. It is derived from the ledger, and rebuilt from it whenever it is in doubt.

Start at `generation_index.py`. A "build" is one copy of the index. The build that serves searches
is the live one, and a build that is not yet published is a draft.
"""
