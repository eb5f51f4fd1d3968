"""What goes before a query and before a stored text."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from woodfrog.settings import EmbedderSettings


@dataclass(frozen=True)
class Prefixes:
    query: str = ""
    document: str = ""


_INSTRUCTED = Prefixes("Represent this sentence for searching relevant passages: ")
# Families that were trained with prefixes which their files omit, or which a provider does not add.
_FAMILIES = {
    r"(multilingual-)?e5-(small|base|large)(?!.*instruct)": Prefixes("query: ", "passage: "),
    r"bge-(small|base|large)-en": _INSTRUCTED,
    r"mxbai-embed-large": _INSTRUCTED,
    r"nomic-embed-text": Prefixes("search_query: ", "search_document: "),
}


def choose(settings: EmbedderSettings, declared: Prefixes | None = None) -> Prefixes:
    """The settings win over the model's own files, and those over its family."""
    own = declared or _of_family(settings.model)
    return Prefixes(
        own.query if settings.query_prefix is None else settings.query_prefix,
        own.document if settings.document_prefix is None else settings.document_prefix,
    )


def _of_family(model: str) -> Prefixes:
    path = PurePath(model.lower())
    # In the Hub's cache the folder is models--OWNER--NAME/snapshots/COMMIT.
    name = path.parent.parent.name if path.parent.name == "snapshots" else path.name
    for pattern, prefixes in _FAMILIES.items():
        if re.search(rf"(?<![a-z0-9]){pattern}", name):
            return prefixes
    return Prefixes()
