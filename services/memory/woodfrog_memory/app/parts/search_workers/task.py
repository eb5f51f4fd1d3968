"""What the service and a worker tell each other about one search."""

from dataclasses import dataclass

from woodfrog.errors import WoodfrogError
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.search.query import Query

#: The fields of a finished `Search` that a worker sends back.
RESULT_FIELDS = ("problems", "coverage", "hits", "selection", "missed", "model_changed")


@dataclass(frozen=True)
class Task:
    #: A worker quotes it when it calls the service back.
    number: int
    query: Query
    generation: int
    index_position: int | None
    #: What `Sources.embed` gave or raised. None: the search is by keyword alone.
    embedded: tuple[Windows, float] | WoodfrogError | None
