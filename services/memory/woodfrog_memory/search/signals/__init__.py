"""The ranking signals. Each is a pure function that gives some candidates a part of their score.

To add one, write a file with a `score` function like the others, and list it below. Its name here
is the name of its part in each hit's explanation. If it needs something new to look at, add that to
`Evidence`, and fill it in `stages.rank`.

The groups are applied in order, and a signal is given the scores from the groups before its own.
The weights were measured on three of LoCoMo's conversations, unless a comment says "guessed".
Recall is flat around each of them.
"""

from woodfrog_memory.search.signals import (
    importance,
    keyword,
    named_time,
    neighbours,
    recency,
    rerank,
    vector,
)
from woodfrog_memory.search.signals.evidence import Signal

#: How well a memory's own text matches the query.
MATCH: dict[str, Signal] = {
    "keyword": keyword.score,
    "vector": vector.score,
    "rerank": rerank.score,
}
#: How well the memories around it match. These signals may bring in new candidates.
CONTEXT: dict[str, Signal] = {
    "neighbours": neighbours.score,
}
#: What the query prefers among the candidates. Only these signals can use `Evidence.facts`.
PREFERENCE: dict[str, Signal] = {
    "time": named_time.score,
    "recency": recency.score,
    "importance": importance.score,
}
