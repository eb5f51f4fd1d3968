"""Removes the bytes of erased rows from a SQLite ledger's files, a short step at a time.

With `secure_delete`, SQLite zeroes a row that it deletes. But copies stay in three places: in the
segments of the keyword index (`segments.py`), in the unused space of pages that once held the row,
and in the write-ahead log (both `pages.py`). VACUUM would remove the last two as well, but it holds
up every writer while it copies the whole file, and needs twice the disk.
"""
