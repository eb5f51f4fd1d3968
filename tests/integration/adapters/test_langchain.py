"""LangChain's own suite, and what Woodfrog promises beyond it."""

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_tests.integration_tests.vectorstores import VectorStoreIntegrationTests

from woodfrog import AsyncClient, DegradedWarning, InvalidInputError, UnavailableError
from woodfrog.langchain import WoodfrogVectorStore


@pytest.fixture
def store(shared_stack, namespace):
    return WoodfrogVectorStore(shared_stack.client, namespace=namespace)


class TestLangChainsOwnSuite(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, store):
        return store


def ids(documents):
    return [document.id for document in documents]


def test_a_filter_names_metadata_even_where_a_memory_has_a_field_of_that_name(store):
    metadatas = [{"source": "a.pdf", "n": 9}, {"source": "b.pdf", "n": 10}, {"of": {"n": 1}}]
    store.add_texts(["report"] * 3, metadatas, ids=["a", "b", "c"])

    def found(filter):
        return sorted(ids(store.as_retriever(search_kwargs={"filter": filter}).invoke("report")))

    assert found({"source": "a.pdf"}) == ["a"]
    assert found({"$or": [{"n": {"$gte": 10}}, {"of.n": 1}]}) == ["b", "c"]
    with pytest.raises(InvalidInputError, match=r"unknown operator '\$like'"):
        found({"n": {"$like": 1}})


async def test_a_score_threshold_is_a_cosine(store):
    store.add_texts(["dog", "tax return"], ids=["dog", "tax"])
    retriever = store.as_retriever(
        search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.9}
    )
    assert ids(retriever.invoke("puppy")) == ids(await retriever.ainvoke("puppy")) == ["dog"]


def test_maximal_marginal_relevance_passes_over_a_repeat(store):
    store.add_texts(["red fox", "red fox", "red kite soars"], ids=["fox", "again", "kite"])
    assert "kite" not in ids(store.similarity_search("red fox", k=2))
    assert "kite" in ids(store.max_marginal_relevance_search("red fox", k=2))


def test_the_indexing_api_adds_skips_and_cleans_up(store):
    manager = InMemoryRecordManager("documents")

    def sync(*texts):
        documents = [Document(text) for text in texts]
        return index(documents, manager, store, cleanup="full", key_encoder="sha256")

    sync("kept", "dropped")
    assert sync("kept", "new") == {
        "num_added": 1,
        "num_updated": 0,
        "num_skipped": 1,
        "num_deleted": 1,
    }
    assert {d.page_content for d in store.similarity_search("kept")} == {"kept", "new"}


@pytest.mark.slow
def test_more_documents_and_more_bytes_than_one_batch_holds(new_stack):
    store = WoodfrogVectorStore(new_stack().start(embedder=False).client)
    texts = [f"note {n}" for n in range(1100)] + [f"{n}" + " " * 1_000_000 for n in range(18)]
    added = store.add_texts(texts)
    assert [document.page_content for document in store.get_by_ids(added)] == texts
    store.delete(added)
    assert store.client.count() == 0


def test_what_could_lose_or_mislead_is_refused(store):
    store.add_texts(["kept"], ids=["a"])
    for call, words in [
        (store.delete, "the ids to delete"),
        (lambda: store.delete(["a"], filter={"n": 1}), "nothing else"),
        (lambda: store.add_documents([Document("x")], ids=["a", "b"]), "2 ids for 1"),
        (lambda: store.from_texts(["x"], DeterministicFakeEmbedding(size=3)), "its own model"),
        (lambda: WoodfrogVectorStore(AsyncClient(store.client.settings.target)), "not AsyncClient"),
    ]:
        with pytest.raises(InvalidInputError, match=words):
            call()
    assert store.get_by_ids(["a"]) == [Document("kept", id="a")]


def test_an_outage_is_said_aloud_and_ends(new_stack):
    stack = new_stack().start()
    store = WoodfrogVectorStore.from_documents([Document("dog", id="a")], None, client=stack.client)
    stack.embedder.set(refuse="PROVIDER_UNAVAILABLE")

    with pytest.warns(DegradedWarning, match="PROVIDER_UNAVAILABLE"):
        assert ids(store.similarity_search("dog")) == ["a"]
    for search in (
        lambda: store.similarity_search("puppy"),
        lambda: store.similarity_search_with_relevance_scores("dog", score_threshold=0.5),
        lambda: WoodfrogVectorStore(stack.client, on_degraded="fail").similarity_search("dog"),
    ):
        with pytest.raises(UnavailableError):
            search()

    stack.embedder.set(refuse=None)
    stack.wait_until_whole()
    assert ids(store.similarity_search("puppy")) == ["a"]
