"""When two names of an entity are the same."""

import unicodedata


def fold(name: str) -> str:
    """A name without its case, its spacing, and the choice between Unicode's forms of a letter."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(name.lower().split())
