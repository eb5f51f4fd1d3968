"""Finds near-duplicates. Similarity only advises: nothing here changes a memory."""
