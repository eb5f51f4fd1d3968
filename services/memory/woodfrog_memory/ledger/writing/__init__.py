"""The write path. Every change to a memory ends in `versions.py`."""
