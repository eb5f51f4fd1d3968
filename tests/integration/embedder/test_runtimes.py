"""Each way of running a model, against the reference. Imports of torch wait for a test to run."""

import asyncio
import contextlib
import os
import string
from unittest import mock

import numpy as np
import pytest

from woodfrog.errors import UnavailableError
from woodfrog.settings import EmbedderSettings
from woodfrog_embedder.backends.local import agreement, files
from woodfrog_embedder.backends.local.int8 import kernel
from woodfrog_embedder.backends.local.loading import LocalModels
from woodfrog_embedder.embedding import Rejection
from woodfrog_embedder.queue.batching import Lane
from woodfrog_embedder.startup import Startup

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = [
    "Ana is allergic to peanuts",
    "ok",
    "The ferry leaves at 7:40, unless the wind is from the north. " * 8,
    "Grüße aus 北京",
]
# Every remainder of the kernel's tiles and vectors, and several windows.
RAGGED = [" ".join((string.ascii_lowercase * 9)[n : 2 * n]) for n in (*range(36), 100)]
VOCABULARY = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *string.ascii_lowercase, "nan"]


@contextlib.asynccontextmanager
async def running(**settings):
    with mock.patch.dict(os.environ):
        models = LocalModels(EmbedderSettings(device="cpu", **settings))
        job = asyncio.create_task(models.run())
        try:
            yield models
        finally:
            models.close()
            await job


async def embed(texts, lane=Lane.BACKGROUND, **settings):
    async with running(**settings) as models:
        backend = await models.embedder(Startup(60))
        return await backend.embed(texts, lane), backend.describe()


def least_cosine(ours, theirs):
    return (np.vstack(ours) * np.vstack(theirs)).sum(axis=1).min()


def tiny(folder, family="bert", **config):
    """A random model with a NaN for the word "nan". Large weights make attention matter."""
    import torch
    import transformers

    torch.manual_seed(0)
    shape = {"hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 192}
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(
            family,
            vocab_size=len(VOCABULARY),
            num_hidden_layers=2,
            max_position_embeddings=64,
            pad_token_id=1,
            initializer_range=0.08,
            **shape | config,
        )
    )
    model.get_input_embeddings().weight.data[-1] = torch.nan
    model.save_pretrained(folder)
    vocabulary = {word: index for index, word in enumerate(VOCABULARY)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def vnni():
    import torch

    if not any(map(torch.cpu.get_capabilities().get, kernel.TARGETS)):
        pytest.skip("this CPU has no VNNI")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "query", "document"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", "", ""),
        ("ibm-granite/granite-embedding-small-english-r2", "", ""),
        ("intfloat/e5-small-v2", "query: ", "passage: "),
    ],
    ids=["mean-pooled", "cls-pooled", "prefixed"],
)
async def test_vectors_match_sentence_transformers(model, query, document):
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(str(files.locate(model, None, print)), device="cpu").float()
    fingerprints = set()
    for runtime, least in [("plain", 0.9999), ("auto", 0.99)]:
        async with running(model=model, runtime=runtime) as models:
            backend = await models.embedder(Startup(60))
            fingerprints.add(backend.describe().fingerprint)
            for lane, prefix in [(Lane.QUERY, query), (Lane.BACKGROUND, document)]:
                expected = reference.encode([prefix + t for t in TEXTS], normalize_embeddings=True)
                assert least_cosine(await backend.embed(TEXTS, lane), expected) >= least
    assert len(fingerprints) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("runtime", "tolerance"), [("plain", 0.001), ("auto", 0.3)])
async def test_rerank_scores_match_sentence_transformers(runtime, tolerance):
    from sentence_transformers import CrossEncoder

    query = "when does the ferry leave?"
    reference = CrossEncoder(str(files.locate(RERANKER, None, print)), device="cpu")
    async with running(runtime=runtime) as models:
        scores = await (await models.reranker(RERANKER)).score(query, TEXTS)
    assert scores == pytest.approx(reference.predict([(query, t) for t in TEXTS]), abs=tolerance)


@pytest.mark.parametrize("family", ["bert", "roberta"])
async def test_the_kernel_matches_the_reference_whatever_the_batch(vnni, tmp_path, family):
    model = tiny(tmp_path, family)
    expected, plain = await embed(RAGGED, model=model, runtime="plain")
    together, fast = await embed(RAGGED, model=model, threads=2)
    alone, _ = await embed(RAGGED, model=model, batch_tokens=1)
    assert plain.runtime.startswith("plain float32")
    assert fast.runtime.startswith("int8 kernel")
    assert least_cosine(together, expected) > 0.999
    assert np.array_equal(np.vstack(together), np.vstack(alone))


async def test_the_kernel_for_256_bit_vectors_matches_too(tmp_path, monkeypatch):
    import torch

    if not torch.cpu.get_capabilities().get("avx512_vnni"):
        pytest.skip("this runs the 256-bit code in AVX-512's encoding")
    source = tmp_path / "narrow.h"
    source.write_text("#include <immintrin.h>\n#undef __AVX512F__\n")
    monkeypatch.setenv("CC", f"cc -include {source}")
    library = kernel.load("avx512_vnni", tmp_path)
    assert library.panel_width() == 16
    monkeypatch.setattr(kernel, "load", lambda *_: library)
    expected, _ = await embed(RAGGED, model=tiny(tmp_path), runtime="plain")
    actual, described = await embed(RAGGED, model=str(tmp_path))
    assert described.runtime.startswith("int8 kernel")
    assert least_cosine(actual, expected) > 0.999


@pytest.mark.parametrize("runtime", ["auto", "plain"])
async def test_a_text_that_yields_nan_gets_an_error_and_its_neighbours_vectors(tmp_path, runtime):
    answers, _ = await embed(["a b", "a nan", "c d"], model=tiny(tmp_path), runtime=runtime)
    assert answers[1] == Rejection("the model returned NaN or infinity")
    assert np.isfinite([answers[0], answers[2]]).all()


async def test_a_path_that_disagrees_is_passed_over_and_the_status_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(agreement, "_LEAST_COSINE", 1.1)
    _, described = await embed(["a"], model=tiny(tmp_path))
    assert described.runtime.startswith("plain float32")
    assert "; not int8 kernel: " in described.runtime
    assert "; not bfloat16 torch: " in described.runtime


async def test_a_model_that_the_kernel_cannot_run_takes_the_next_path(tmp_path):
    model = tiny(tmp_path, hidden_act="relu")
    actual, described = await embed(RAGGED, model=model)
    assert "not int8 kernel: it runs only encoders with GELU" in described.runtime
    assert least_cosine(actual, (await embed(RAGGED, model=model, runtime="plain"))[0]) > 0.99


async def test_the_kernel_needs_a_compiler_once(vnni, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "woodfrog_embedder.backends.local.runtime.HF_ASSETS_CACHE", tmp_path / "assets"
    )
    model, paths = tiny(tmp_path / "model"), []
    for compiler in ("no-such-cc", "cc", "no-such-cc"):
        monkeypatch.setenv("CC", compiler)
        paths.append((await embed(["a"], model=model))[1].runtime)
    assert "not int8 kernel: it needs a C compiler" in paths[0]
    assert [path.startswith("int8 kernel") for path in paths] == [False, True, True]


async def test_a_folder_without_a_vocabulary_is_refused(tmp_path):
    model = tiny(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(UnavailableError, match="tokenizer"):
        await embed(["a"], model=model)
