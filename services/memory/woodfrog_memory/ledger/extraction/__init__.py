"""Fact extraction in the ledger: its queue, the facts that it stores, and their proposals."""
