import asyncio
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support import scripted_provider as scripts
from tests.support.processes import free_port, wait_until
from tests.support.real_embedder import RealEmbedder
from woodfrog.errors import UnavailableError, WoodfrogError
from woodfrog.settings import EmbedderSettings
from woodfrog_embedder.backends.remote.backend import RemoteBackend
from woodfrog_embedder.embedding import Rejection
from woodfrog_embedder.queue.batching import Lane

KEY = "sk-very-secret"
TEXTS = [f"private note {number}" for number in range(10)]


@pytest.fixture
def provider():
    with scripts.ScriptedProvider(key=KEY) as provider:
        yield provider


def connect(provider, **settings):
    defaults = {
        "model": "remote",
        "provider_url": provider.url,
        "provider_key": KEY,
        "provider_batch_texts": 4,
        "provider_batch_time": 60,
    }
    return RemoteBackend(EmbedderSettings(**defaults | settings))


async def refusal_of(backend, texts=TEXTS):
    with pytest.raises(WoodfrogError) as caught:
        await backend.embed(texts, Lane.BACKGROUND)
    assert KEY not in caught.value.message
    assert "private" not in caught.value.message
    return caught.value


async def insist(backend):
    """Repeat the call without the manners to wait."""
    while True:
        try:
            return await backend.embed(TEXTS, Lane.BACKGROUND)
        except WoodfrogError:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("path", ["", "/v1", "/v1/", "/v1/embeddings"])
async def test_vectors_follow_their_index_and_have_unit_length(provider, path):
    backend = connect(provider, provider_url=provider.url.removesuffix("/v1") + path)
    vectors = np.concatenate(await backend.embed(TEXTS, Lane.BACKGROUND))
    assert np.allclose(vectors, [provider.vector(text) for text in TEXTS], atol=1e-6)
    assert [len(request.texts) for request in provider.requests] == [4, 4, 2]


async def test_a_rate_limit_is_waited_out_and_nothing_is_embedded_twice(provider):
    backend = connect(provider)
    provider.script.extend([None, scripts.rate_limit(1)])
    refusal = await refusal_of(backend)
    assert (refusal.reason, refusal.retry_after) == ("PROVIDER_RATE_LIMITED", pytest.approx(1))
    assert backend.describe().provider_refusal == "PROVIDER_RATE_LIMITED"
    assert len(await insist(backend)) == len(TEXTS)
    assert provider.requests[2].at - provider.requests[1].at >= 1
    assert provider.embedded() == TEXTS
    assert backend.describe().provider_refusal == ""


async def test_a_caller_that_leaves_stops_the_requests_and_its_answers_are_kept(provider):
    backend = connect(provider)
    provider.flowing.clear()
    call = asyncio.create_task(backend.embed(TEXTS, Lane.BACKGROUND))
    await asyncio.to_thread(wait_until, lambda: provider.requests)
    call.cancel()
    provider.flowing.set()
    await backend.embed(TEXTS[:6], Lane.BACKGROUND)
    assert provider.embedded() == TEXTS[:6]


@pytest.mark.parametrize(
    ("refusal", "reason"),
    [
        (scripts.BAD_KEY, "PROVIDER_KEY_REJECTED"),
        (scripts.QUOTA_SPENT, "PROVIDER_QUOTA_SPENT"),
        (scripts.OUTAGE, "PROVIDER_UNAVAILABLE"),
        (scripts.Refusal(200), "PROVIDER_UNAVAILABLE"),
    ],
)
async def test_a_refusal_is_not_retried_hot_and_ends_by_itself(provider, refusal, reason):
    backend = connect(provider, provider_retry_interval=0.5)
    provider.script.append(refusal)
    assert (await refusal_of(backend)).reason == reason
    await insist(backend)
    assert provider.requests[1].at - provider.requests[0].at >= 0.5


async def test_a_rejected_text_fails_alone(provider):
    answers = await connect(provider).embed(["a", "private BOOM", "", "c"], Lane.URGENT)
    assert [isinstance(answer, Rejection) for answer in answers] == [False, True, False, False]
    assert answers[1].why == "the provider rejected it with HTTP 400"


async def test_a_provider_that_rejects_everything_is_not_blamed_on_the_texts(provider):
    provider.refusing = scripts.Refusal(400)
    assert (await refusal_of(connect(provider))).reason == "PROVIDER_UNAVAILABLE"
    assert [len(request.texts) for request in provider.requests] == [4, 2, 1, 1]


async def test_a_batch_that_is_too_large_for_the_provider_is_split(provider):
    provider.max_batch = 1
    answers = await connect(provider).embed(TEXTS, Lane.BACKGROUND)
    assert np.allclose(np.concatenate(answers), [provider.vector(t) for t in TEXTS], atol=1e-6)


async def test_a_long_text_goes_as_prefixed_windows(provider):
    words = [f"w{number}" for number in range(1000)]
    (vectors,) = await connect(provider, model="e5-small").embed([" ".join(words)], Lane.URGENT)
    assert len(vectors) == len(provider.embedded()) > 1
    assert all(text.startswith("passage: ") for text in provider.embedded())
    assert set(" ".join(provider.embedded()).split()) >= set(words)


async def test_a_silent_or_absent_provider_is_unavailable(provider):
    provider.flowing.clear()
    silent = connect(provider, provider_timeout=0.1)
    absent = connect(provider, provider_url=f"http://127.0.0.1:{free_port()}")
    for backend in (silent, absent):
        assert (await refusal_of(backend)).reason == "PROVIDER_UNAVAILABLE"


async def test_the_fingerprint_covers_name_dimension_and_prefixes(provider):
    async def of(**settings):
        backend = connect(provider, **settings)
        await backend.introduce()
        return backend.describe().fingerprint

    seen = [await of(), await of(model="other"), await of(query_prefix="q: ")]
    assert await of(provider_batch_texts=9) == seen[0]
    provider.dimension = 32
    assert len({*seen, await of()}) == 4


def test_a_refusal_at_start_up_is_shown_and_outlived_without_torch(provider, tmp_path):
    provider.refusing = scripts.QUOTA_SPENT
    settings = {"provider_url": provider.url, "provider_key": KEY, "provider_retry_interval": 0.2}
    with RealEmbedder(tmp_path, model="remote", **settings) as embedder:
        status = embedder.ready()
        assert (status.remote, status.provider_refusal) == (True, "PROVIDER_QUOTA_SPENT")
        with pytest.raises(UnavailableError, match="quota is spent"):
            embedder.embed(TEXTS)
        assert embedder.metric("provider_refusals_total", reason="PROVIDER_QUOTA_SPENT") > 0
        assert embedder.metric("provider_refusals_total", reason="PROVIDER_RATE_LIMITED") == 0

        provider.refusing = None
        assert not embedder.wait_for(lambda status: status.dimension == 64).provider_refusal
        assert embedder.embed(TEXTS)[0].shape == (1, 64)
        assert embedder.metric("provider_refusing", reason="PROVIDER_QUOTA_SPENT") == 0
        loaded = [Path(part.path).name for part in psutil.Process(embedder.pid).memory_maps()]
        assert not [name for name in loaded if "torch" in name]
        assert embedder.stop() == 0
        assert KEY not in embedder.output()


async def test_ollama_behind_a_proxy_that_blocks_its_own_route_still_serves_and_says_so(provider):
    provider.front_page = (502, "Bad gateway")
    backend = connect(provider)
    await backend.embed(["one"], Lane.QUERY)
    assert "Ollama" not in backend.describe().runtime

    provider.front_page = (200, "Ollama is running")
    for text in ("two", "three"):
        await backend.embed([text], Lane.QUERY)
    assert [request.status for request in provider.requests] == [200, 404, 200, 200]
    assert "/api/embed is blocked" in backend.describe().runtime


async def test_a_provider_that_rejects_everything_for_a_while_gets_no_text_cut_up(provider):
    backend, text = connect(provider), "the frog sleeps " * 60
    provider.refusing = scripts.Refusal(400)
    assert "rejects every text" in (await refusal_of(backend, [text])).message
    provider.refusing = None
    await insist(backend)
    (vectors,) = await backend.embed([text], Lane.BACKGROUND)
    assert len(vectors) == 1
