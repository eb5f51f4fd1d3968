"""Takes a BERT-family model from transformers, and lays its weights out for the kernel."""

import ctypes
from typing import Any

import numpy as np

from woodfrog_embedder.backends.local.int8.kernel import WIDTH_UNIT, Layer, Norm, UnsupportedError
from woodfrog_embedder.backends.local.int8.packing import Packer
from woodfrog_embedder.embedding import Floats

_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert")


def check(config: Any) -> None:
    """Refuse what layers.c does not compute, or has no room for."""
    if config.model_type not in _FAMILY:
        raise UnsupportedError(f"it does not run {config.model_type} models")
    if config.hidden_act != "gelu" or getattr(config, "is_decoder", False):
        raise UnsupportedError("it runs only encoders with GELU")
    width, heads = config.hidden_size, config.num_attention_heads
    if width % WIDTH_UNIT or config.intermediate_size % WIDTH_UNIT or width % (32 * heads):
        raise UnsupportedError("it needs widths that are multiples of 64, and heads of 32")


class Weights:
    """Owns copies of all that it needs, so that the model can be freed."""

    def __init__(self, model: Any, library: ctypes.CDLL, *, cross_encoder: bool) -> None:
        self._packer = Packer(library)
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
            qkv=self._packer.linear(
                np.concatenate([query[0] * shrink, key[0], value[0]]),
                np.concatenate([query[1] * shrink, key[1], value[1]]),
            ),
            mix=self._packer.linear(*_affine(layer.attention.output.dense)),
            up=self._packer.linear(*_affine(layer.intermediate.dense)),
            down=self._packer.linear(*_affine(layer.output.dense)),
            after_attention=self._norm(layer.attention.output.LayerNorm),
            after_feed_forward=self._norm(layer.output.LayerNorm),
            heads=heads,
        )

    def _norm(self, module: Any) -> Norm:
        gain, bias = _affine(module)
        return Norm(gain=self._packer.keep(gain), bias=self._packer.keep(bias), epsilon=module.eps)


def _copy(parameter: Any) -> Floats:
    return np.array(parameter.detach().numpy(), dtype=np.float32)


def _affine(module: Any) -> tuple[Floats, Floats]:
    return _copy(module.weight), _copy(module.bias)
