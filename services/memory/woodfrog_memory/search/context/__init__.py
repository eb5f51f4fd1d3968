"""Context: turns a search's ranking into text for a prompt. Start at `stage.py`."""
