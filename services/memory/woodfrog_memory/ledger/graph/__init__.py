"""Entities and relations. `model/graph.py` says how each is written as a record.

They are rows of `memories`, filed under their own rows of `namespaces`. So they share a namespace's
name, ids and lock with its memories, but not its counts, keyword statistics or vectors. The filter
entries of the field `entities` are the only index that the graph needs.
"""
