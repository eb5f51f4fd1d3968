"""The service while its model hangs."""

import time

import pytest

from tests.support import held_embedder
from tests.support.processes import wait_until
from tests.support.real_embedder import RealEmbedder
from woodfrog.errors import InvalidInputError, OverloadedError, UnavailableError
from woodfrog.v1 import embedder_pb2 as pb


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("held")


@pytest.fixture(scope="module")
def embedder(folder):
    with RealEmbedder(folder, module=held_embedder.__name__, queue_characters=1000) as embedder:
        embedder.ready()
        yield embedder


def hang(embedder, folder, texts=("hang",)):
    (folder / "hanging").unlink(missing_ok=True)
    (folder / "hold").touch()
    call = embedder.stub.Embed.future(pb.EmbedRequest(texts=texts, role=pb.ROLE_DOCUMENT))
    wait_until((folder / "hanging").exists)
    return call


def test_a_full_background_queue_pushes_back_serves_queries_and_drops_who_left(embedder, folder):
    (folder / "yield").touch()
    backlog = hang(embedder, folder, ["hang"] * 100)
    assert embedder.status().queued_texts == 100
    with pytest.raises(OverloadedError) as refusal:
        embedder.embed(["more"])
    assert refusal.value.retry_after > 0
    assert embedder.metric("overloads_total", lane="background") == 1
    assert embedder.embed(["a query"], pb.ROLE_QUERY)[0].shape == (1, 4)
    assert embedder.embed(["a write"], urgent=True)[0].shape == (1, 4)

    batches = embedder.metric("batch_windows_count", lane="background")
    backlog.cancel()
    embedder.wait_for(lambda status: status.queued_texts == 0)
    (folder / "hold").unlink()
    assert embedder.embed(["more"])[0].shape == (1, 4)
    assert embedder.metric("batch_windows_count", lane="background") <= batches + 2
    assert embedder.metric("abandoned_texts_total", lane="background") == 100


def test_a_zero_vector_is_that_texts_error(embedder):
    good, bad = embedder.embed(["fine", "zero"])
    assert (good.shape, bad) == ((1, 4), "the model returned a zero vector")
    assert embedder.metric("rejected_texts_total") == 1


@pytest.mark.parametrize(
    ("texts", "role", "cause"),
    [
        (["a"], pb.ROLE_UNSPECIFIED, "role"),
        ([], pb.ROLE_QUERY, "no texts"),
        (["a"] * 1001, pb.ROLE_DOCUMENT, "limit is 1,000"),
        (["é" * 600_000], pb.ROLE_DOCUMENT, "limit is 1,048,576"),
    ],
    ids=["role", "empty", "many", "long"],
)
def test_a_bad_call_is_refused_by_its_cause(embedder, texts, role, cause):
    with pytest.raises(InvalidInputError, match=cause):
        embedder.embed(texts, role)


def test_rerank_without_a_reranker_says_how_to_get_one(embedder):
    with pytest.raises(UnavailableError, match="--reranker"):
        embedder.call("Rerank", pb.RerankRequest(query="q", texts=["a"]))


def test_a_stall_ends_the_process_with_a_traceback_and_a_freeze_does_not(tmp_path):
    limit = 2
    with RealEmbedder(tmp_path, module=held_embedder.__name__, stall_limit=limit) as embedder:
        embedder.ready()
        call = hang(embedder, tmp_path)
        embedder.freeze()
        time.sleep(limit + 0.5)  # The length of the freeze is the input.
        (tmp_path / "hanging").unlink()
        embedder.thaw()
        wait_until((tmp_path / "hanging").exists)
        (tmp_path / "hold").unlink()
        assert call.result().embeddings[0].vectors

        call = hang(embedder, tmp_path)
        assert embedder.popen.wait(60) == 1
        assert "in forward" in embedder.output()
        assert "no progress for 2 s" in embedder.output().splitlines()[-1]
