"""The record that `context` returns."""

from dataclasses import dataclass

from woodfrog.records import Memory, Passage


@dataclass(frozen=True, kw_only=True)
class Context:
    """Text for a prompt, and what went into it. `str(context)` is the text."""

    text: str
    #: A cautious estimate, never above the budget.
    tokens: int
    #: The memories in the text, whole, in the text's order.
    memories: list[Memory]
    #: For each of those, the part that is in the text.
    passages: list[Passage]
    #: Further hits that bear on the query, and did not fit.
    omitted: int
    #: These five are as in `Found`.
    degraded: bool
    reasons: list[str]
    message: str | None
    pending: int
    set_aside: int

    def __str__(self) -> str:
        return self.text
