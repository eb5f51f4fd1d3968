"""The stages that run in a snapshot of the ledger. `pipeline.py` puts them in order."""

from woodfrog import limits
from woodfrog.errors import Reason
from woodfrog_memory.ledger.embeddings import coverage
from woodfrog_memory.ledger.reading import candidates, reads
from woodfrog_memory.ledger.reading.reads import View
from woodfrog_memory.model import records
from woodfrog_memory.search import diversity, fusion, signals
from woodfrog_memory.search.legs import bm25, keyword
from woodfrog_memory.search.legs.confirmation import Leg
from woodfrog_memory.search.query import Hit
from woodfrog_memory.search.signals import neighbours
from woodfrog_memory.search.signals.evidence import Evidence
from woodfrog_memory.search.state import Search
from woodfrog_memory.text import periods

# Measured: reranking more candidates finds no more.
_RERANK_DEPTH = 30
#: How much of the query, and of each text, the reranker reads.
RERANK_CHARACTERS = 2000
# Hits are read in batches, so that a reply that is too large is refused before memory runs out.
_HITS_PER_READ = 32


def interpret_query(search: Search, view: View) -> Search:
    """Find the times that the query names."""
    return search._replace(periods=periods.named_in(search.query.text, search.query.now))


def survey_scope(search: Search, view: View) -> Search:
    """Keep the namespaces in scope for later stages, and count what the vector index lacks."""
    found = coverage.of(view, search.generation, search.index_position)
    return search._replace(view=view, coverage=found)


def match_keywords(search: Search, view: View) -> Search:
    return search if search.query.mode == "vector" else _add_keyword_leg(search, view)


def fall_back_on_keywords(search: Search, view: View) -> Search:
    """A search by meaning alone uses keywords after all, if it is degraded."""
    degraded = search.query.mode == "vector" and search.problems
    return _add_keyword_leg(search, view) if degraded else search


def _add_keyword_leg(search: Search, view: View) -> Search:
    leg = keyword.find(view, search.query.text, search.query.depth)
    return search._replace(keyword_leg=leg.ranked, facts={**search.facts, **leg.facts})


def add_vector_leg(search: Search, view: View, leg: Leg) -> Search:
    """Take in the vector index's answer. An empty one may mean that the space has a new model."""
    if leg.error:
        search = search.degraded_by(leg.error)
    if not leg.ranked and not candidates.generation_exists(view, search.generation):
        moved = Reason.INDEX_UNAVAILABLE.error("the space has just moved to another model")
        return search.degraded_by(moved)._replace(model_changed=True)
    return search._replace(vector_leg=leg.ranked, facts={**search.facts, **leg.facts})


def rank(search: Search, view: View) -> Search:
    """Score the candidates with each group of signals in turn, reading what each group needs."""
    query = search.query
    evidence = Evidence(
        keyword_leg=search.keyword_leg,
        vector_leg=search.vector_leg,
        unique_word_score=bm25.rarity(1, view.documents),
        rerank_scores=search.rerank_scores,
        periods=search.periods,
        now=records.now(),
        recency_weight=query.recency_weight,
        importance_weight=query.importance_weight,
    )
    tally = fusion.Tally().add(signals.MATCH, evidence)

    sources = neighbours.sources(tally.scores, search.facts)
    nearby = candidates.neighbours(view, sources, neighbours.DISTANCES)
    tally = tally.add(signals.CONTEXT, evidence._replace(neighbours=nearby))

    # Neighbours are new candidates, and count only if they are in scope.
    facts = {**search.facts, **candidates.by_key(view, tally.scores.keys() - search.facts.keys())}
    tally = tally.only(facts).add(signals.PREFERENCE, evidence._replace(facts=facts))
    return search._replace(facts=facts, ranking=tally.best(query.depth))


def read_rerank_texts(search: Search, view: View) -> Search:
    found = candidates.records(view, [scored.key for scored in search.ranking[:_RERANK_DEPTH]])
    texts = {key: record.content.text[:RERANK_CHARACTERS] for key, record in found.items()}
    return search._replace(rerank_texts=texts)


def diversify(search: Search, view: View) -> Search:
    """If the query asks for it, move down the candidates that resemble better ones."""
    query = search.query
    if not query.diversity:
        return search
    best = search.ranking
    centres = candidates.centres(view, search.generation, [scored.key for scored in best])
    return search._replace(ranking=diversity.pick(best, centres, query.diversity, query.limit))


def read_hits(search: Search, view: View) -> Search:
    """Read the best candidates in full. The search is stale if one changed after it was found."""
    chosen, size = search.ranking[: search.query.limit], 0
    by_keyword = {key: place for place, (key, _) in enumerate(search.keyword_leg, 1)}
    by_vector = {key: (place, cosine) for place, (key, cosine) in enumerate(search.vector_leg, 1)}
    hits = []
    for start in range(0, len(chosen), _HITS_PER_READ):
        batch = chosen[start : start + _HITS_PER_READ]
        found = candidates.records(view, [scored.key for scored in batch])
        for key, parts in batch:
            record = found.get(key)
            if record is None or record.version != search.facts[key].version:
                return search._replace(stale=True)
            before, after = candidates.around(view, record, search.query.neighbours)
            size += sum(map(reads.size_of, (record, *before, *after)))
            limits.enforce("the reply, before all its hits are in,", size, limits.MESSAGE_BYTES)
            place, cosine = by_vector.get(key, (0, None))
            hits.append(Hit(record, parts, by_keyword.get(key, 0), place, cosine, before, after))
    return search._replace(hits=hits, missed=not hits and view.holds_any())
