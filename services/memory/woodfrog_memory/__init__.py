"""The memory service: the ledger, the indexes that follow it, and search."""

import sys

from woodfrog_memory.old_names import OldNames

sys.meta_path.insert(0, OldNames())
