"""Chooses the device and the code path for a model, and proves them before they serve.

The paths are tried fastest first. The first that agrees with the reference serves, and the status
says why each faster one does not.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub.constants import HF_ASSETS_CACHE

from woodfrog.settings import EmbedderSettings
from woodfrog_embedder.backends.local import agreement, plain
from woodfrog_embedder.backends.local.files import UnusableModelError
from woodfrog_embedder.backends.local.int8 import kernel, weights
from woodfrog_embedder.backends.local.int8.network import Int8Network
from woodfrog_embedder.backends.local.recipe import Pooling, Recipe
from woodfrog_embedder.backends.local.splitter import Splitter
from woodfrog_embedder.queue.worker import Network
from woodfrog_embedder.startup import Phase

# Guessed. Queries interrupt between layers, so these bound memory more than they do latency.
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS, _INT8_BATCH_TOKENS_PER_THREAD = 1024, 16384, 2048


@dataclass(frozen=True, kw_only=True)
class Runtime:
    splitter: Splitter
    network: Network
    dimension: int
    fast: bool
    words: str


@dataclass(frozen=True, kw_only=True)
class _Paths:
    """Builds each way of running one model."""

    model: Any
    #: None: it is a cross-encoder.
    pooling: Pooling | None
    device: torch.device
    threads: int
    batch_tokens: int | None

    def faster(self) -> Iterator[tuple[str, Callable[[], Network]]]:
        if self.device.type != "cpu":
            yield "float16 torch", lambda: self.in_torch(torch.float16)
            return
        yield "int8 kernel", self._int8
        yield "bfloat16 torch", self._bfloat16

    def in_torch(self, precision: torch.dtype) -> Network:
        model = self.model
        if precision is not torch.float32:
            model = copy.deepcopy(model)
            # Buffers, such as rotary frequencies, keep their precision.
            for parameter in model.parameters():
                parameter.data = parameter.data.to(precision)
        budget = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        return plain.PlainNetwork(model, self.pooling, self.device, self.batch_tokens or budget)

    def _bfloat16(self) -> Network:
        capabilities = torch.cpu.get_capabilities()
        if not any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16")):
            raise kernel.UnsupportedError("this CPU has neither AVX-512 BF16 nor AMX")
        return self.in_torch(torch.bfloat16)

    def _int8(self) -> Network:
        weights.check(self.model.config)
        target = kernel.target(torch.cpu.get_capabilities())
        library = kernel.load(target, Path(HF_ASSETS_CACHE, "woodfrog"))
        packed = weights.Weights(self.model, library.panel_width(), cross_encoder=not self.pooling)
        budget = self.batch_tokens or _INT8_BATCH_TOKENS_PER_THREAD * self.threads
        return Int8Network(library, packed, self.pooling, self.threads, budget)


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
    paths = _Paths(
        model=model,
        pooling=None if cross_encoder else recipe.pooling,
        device=device,
        threads=threads,
        batch_tokens=settings.batch_tokens,
    )
    report(Phase.WARMING, "running the reference model")
    network = paths.in_torch(torch.float32)
    sample = agreement.sample(splitter, cross_encoder=cross_encoder)
    # One at a time, so that the other paths' batching is checked too.
    expected = np.concatenate([network.forward([window], lambda: None) for window in sample])
    if not np.isfinite(expected).all():
        raise UnusableModelError("it returns NaN for ordinary text")

    where = f"cpu, {threads} thread{'s' * (threads > 1)}" if device.type == "cpu" else str(device)
    chosen, fast, passed_over = f"plain float32 torch, {where}", False, []
    for name, build in paths.faster() if settings.runtime == "auto" else ():
        report(Phase.WARMING, f"checking the {name} path")
        try:
            candidate = build()
            actual = candidate.forward(sample, lambda: None)
        except Exception as error:  # noqa: BLE001 (the status says why)
            passed_over.append(f"not {name}: {' '.join(str(error).split())[:300]}")
            continue
        fast, figure = agreement.judge(expected, actual, cross_encoder=cross_encoder)
        if fast:
            network, chosen = candidate, f"{name}, {where}, {figure}"
            break
        passed_over.append(f"not {name}: {figure}")
    return Runtime(
        splitter=splitter,
        network=network,
        dimension=expected.shape[1],
        fast=fast,
        words="; ".join([chosen, *passed_over]),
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
