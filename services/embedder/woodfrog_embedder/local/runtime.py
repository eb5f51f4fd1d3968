"""Chooses the device and the code path for a model, and proves them before they serve."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

from woodfrog.settings import EmbedderSettings
from woodfrog_embedder.local import plain
from woodfrog_embedder.local.files import UnusableModelError
from woodfrog_embedder.local.recipe import Recipe
from woodfrog_embedder.local.splitter import Splitter
from woodfrog_embedder.queue.worker import Network
from woodfrog_embedder.startup import Phase

_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1024, 16384


@dataclass(frozen=True, kw_only=True)
class Runtime:
    splitter: Splitter
    network: Network
    dimension: int
    fast: bool
    words: str


def prepare(
    recipe: Recipe,
    settings: EmbedderSettings,
    threads: int,
    report: Callable[[Phase, str], None],
    *,
    cross_encoder: bool,
) -> Runtime:
    torch.set_num_threads(threads)
    device = _device(settings.device)
    report(Phase.LOADING, "reading the weights")
    model = plain.load(recipe.folder, cross_encoder=cross_encoder)
    splitter = _splitter(recipe, model, settings.window_tokens)
    budget = settings.batch_tokens or (
        _CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS
    )
    reference = plain.PlainNetwork(model, None if cross_encoder else recipe.pooling, device, budget)
    report(Phase.WARMING, "running the reference model")
    expected = reference.forward(splitter.texts("", ["hello"])[0], lambda: None)
    if not np.isfinite(expected).all():
        raise UnusableModelError("it returns NaN for ordinary text")
    return Runtime(
        splitter=splitter,
        network=reference,
        dimension=expected.shape[1],
        fast=False,
        words=f"plain torch, float32, {device}",
    )


def _device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    device = torch.device(next(filter(present.get, present)) if name == "auto" else name)
    if not present[device.type]:
        raise UnusableModelError(f"device is {name}, and this torch sees no such device")
    return device


def _splitter(recipe: Recipe, model: Any, limit: int | None) -> Splitter:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
        recipe.folder, trust_remote_code=False
    )
    # With no vocabulary file, transformers makes a tokenizer that knows only special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UnusableModelError("it needs a tokenizer.json")
    positions = getattr(model.config, "max_position_embeddings", None)
    # The RoBERTa family numbers positions from after the padding index.
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if positions and (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1
    sizes = (recipe.window or tokenizer.model_max_length, positions, limit)
    window = min(size for size in sizes if size and size > 0)
    return Splitter(tokenizer.backend_tokenizer, window, lowercase=recipe.lowercase)
