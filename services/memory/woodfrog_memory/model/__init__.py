"""The values that the service works with, and their rules. Nothing here does any I/O."""
