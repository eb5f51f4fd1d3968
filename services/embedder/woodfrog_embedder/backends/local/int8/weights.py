"""Takes a BERT-family model from transformers, and lays its weights out for the kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodfrog_embedder.backends.local.int8.kernel import Layer, Linear, Norm, UnsupportedError
from woodfrog_embedder.embedding import Floats

_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert")
_CACHE_LINE = 64


def aligned(size: int) -> NDArray[np.uint8]:
    """Bytes that start on a cache line, so that no vector load straddles two."""
    block = np.empty(size + _CACHE_LINE, dtype=np.uint8)
    start = -block.ctypes.data % _CACHE_LINE
    return block[start : start + size]


def check(config: Any) -> None:
    """Refuse what layers.c does not compute, or has no room for."""
    if config.model_type not in _FAMILY:
        raise UnsupportedError(f"it does not run {config.model_type} models")
    if config.hidden_act != "gelu" or getattr(config, "is_decoder", False):
        raise UnsupportedError("it runs only encoders with GELU")
    width, heads = config.hidden_size, config.num_attention_heads
    if width % 64 or config.intermediate_size % 64 or width % (32 * heads):
        raise UnsupportedError("it needs widths that are multiples of 64, and heads of 32")


class Weights:
    """Owns copies of all that it needs, so that the model can be freed."""

    def __init__(self, model: Any, panel: int, *, cross_encoder: bool) -> None:
        self._panel = panel
        # The structures hold bare addresses into these.
        self._arrays: list[NDArray[np.uint8]] = []
        base, heads = model.base_model, model.config.num_attention_heads
        tables = base.embeddings
        self.words = _copy(tables.word_embeddings.weight)
        self.types = _copy(tables.token_type_embeddings.weight)
        padding = tables.position_embeddings.padding_idx
        positions = _copy(tables.position_embeddings.weight)[
            0 if padding is None else padding + 1 :
        ]
        #: With the first token type added in.
        self.positions = positions + self.types[0]
        self.norm = self._norm(tables.LayerNorm)
        layers = [self._layer(layer, heads) for layer in base.encoder.layer]
        self.layers = (Layer * len(layers))(*layers)
        #: A cross-encoder's two last linear maps, which have tanh between them.
        self.head: list[tuple[Floats, Floats]] = []
        if cross_encoder and model.config.model_type == "bert":
            self.head = [_affine(base.pooler.dense), _affine(model.classifier)]
        elif cross_encoder:
            self.head = [_affine(model.classifier.dense), _affine(model.classifier.out_proj)]

    def _layer(self, layer: Any, heads: int) -> Layer:
        attention = layer.attention.self
        query, key, value = map(_affine, (attention.query, attention.key, attention.value))
        shrink = (len(query[1]) // heads) ** -0.5
        return Layer(
            qkv=self._linear(
                np.concatenate([query[0] * shrink, key[0], value[0]]),
                np.concatenate([query[1] * shrink, key[1], value[1]]),
            ),
            mix=self._linear(*_affine(layer.attention.output.dense)),
            up=self._linear(*_affine(layer.intermediate.dense)),
            down=self._linear(*_affine(layer.output.dense)),
            after_attention=self._norm(layer.attention.output.LayerNorm),
            after_feed_forward=self._norm(layer.output.LayerNorm),
            heads=heads,
        )

    def _linear(self, weight: Floats, bias: Floats) -> Linear:
        outputs, inputs = weight.shape
        scale = np.abs(weight).max(axis=1) / 127 + np.float32(1e-30)
        integers = np.rint(weight / scale[:, None]).astype(np.int8)
        panels = integers.reshape(outputs // self._panel, self._panel, inputs // 4, 4)
        return Linear(
            weights=self._keep(panels.transpose(0, 2, 1, 3)),
            scale=self._keep(scale),
            sum=self._keep(integers.sum(axis=1, dtype=np.float32)),
            bias=self._keep(bias),
            inputs=inputs,
            outputs=outputs,
        )

    def _norm(self, module: Any) -> Norm:
        gain, bias = _affine(module)
        return Norm(gain=self._keep(gain), bias=self._keep(bias), epsilon=module.eps)

    def _keep(self, array: NDArray[Any]) -> int:
        block = aligned(array.nbytes)
        block.view(array.dtype).reshape(array.shape)[:] = array
        self._arrays.append(block)
        return block.ctypes.data


def _copy(parameter: Any) -> Floats:
    return np.array(parameter.detach().numpy(), dtype=np.float32)


def _affine(module: Any) -> tuple[Floats, Floats]:
    return _copy(module.weight), _copy(module.bias)
