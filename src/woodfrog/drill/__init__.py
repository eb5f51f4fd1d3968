"""`woodfrog drill`: causes each failure for real, on a scratch stack, and watches from outside.

It needs the server extra, so the command line imports it only to run it.
"""
