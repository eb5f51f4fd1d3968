"""The stages that find a search's candidates. `pipeline.py` puts them in order."""

from woodfrog_memory.ledger.embeddings import coverage
from woodfrog_memory.ledger.reading import candidates
from woodfrog_memory.ledger.reading.reads import View
from woodfrog_memory.search import diversity
from woodfrog_memory.search.legs import keyword, vector
from woodfrog_memory.search.legs.confirmation import Leg
from woodfrog_memory.search.state import Search
from woodfrog_memory.text import periods, terms


def interpret_query(search: Search, view: View) -> Search:
    """Find the query's terms, and the times that it names."""
    text, now = search.query.text, search.query.now
    named = periods.named_in(text, now)
    time_terms = frozenset(term for each in named for term in terms.of_query(each.phrase)[0])
    return search._replace(terms=terms.of_query(text)[0], periods=named, time_terms=time_terms)


def survey_scope(search: Search, view: View) -> Search:
    """Keep the namespaces in scope for later stages, and count what the vector index lacks."""
    # While the index is away, a search is degraded whatever the size of its namespace.
    if search.copies and search.index_position is not None:
        search.copies.attach(view, search.generation)
    found = coverage.of(view, search.generation, search.index_position)
    few = candidates.few_in_scope(view, search.generation)
    return search._replace(view=view, coverage=found, few=few)


def match_keywords(search: Search, view: View) -> Search:
    return search if search.query.mode == "vector" else _add_keyword_leg(search, view)


def fall_back_on_keywords(search: Search, view: View) -> Search:
    """A search by meaning alone uses keywords after all, if it is degraded."""
    degraded = search.query.mode == "vector" and search.problems
    return _add_keyword_leg(search, view) if degraded else search


def _add_keyword_leg(search: Search, view: View) -> Search:
    among = search.few.keys if search.few else None
    leg, term_scores = keyword.find(view, search.query.text, search.depth, search.time_terms, among)
    facts = {**search.facts, **leg.facts}
    return search._replace(keyword_leg=leg.ranked, term_scores=term_scores, facts=facts)


def add_vector_leg(search: Search, view: View, leg: Leg) -> Search:
    """Take in the vector index's answer. An empty one may mean that the space has a new model."""
    if leg.error:
        search = search.degraded_by(leg.error)
    if moved := vector.model_change(view, search.generation, leg):
        return search.degraded_by(moved)._replace(model_changed=True)
    return search._replace(vector_leg=leg.ranked, facts={**search.facts, **leg.facts})


def scan_copy(search: Search, view: View) -> Search:
    """Add the vector leg of a scope that has a copy."""
    if view.copy is None or search.vector is None:
        return search
    leg = vector.scan(view.copy, search.vector, search.depth)
    return search._replace(vector_leg=leg.ranked, facts={**search.facts, **leg.facts})


def diversify(search: Search, view: View) -> Search:
    """If the query asks for it, move down the candidates that resemble better ones."""
    query = search.query
    if not query.diversity:
        return search
    best = search.ranking[: search.depth]
    centres = candidates.centres(view, search.generation, [scored.key for scored in best])
    return search._replace(ranking=diversity.pick(best, centres, query.diversity, query.limit))
