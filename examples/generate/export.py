"""Exports distilgpt2 with a key-value cache of fixed size: export.py OUT.onnx

The model takes `tokens` [1,seq], the position `start` [1] of the first of them,
and `past.N.key` and `past.N.value` for each layer. It gives the `logits` of the
next token, and the caches with these tokens written in, as `present.*`.
"""

import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, StaticCache

MODEL = "distilbert/distilgpt2"
CACHE_LENGTH = 128


class CachedStep(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Runs a causal language model with its StaticCache as plain tensors."""

    def __init__(self, model: Any, length: int) -> None:
        super().__init__()
        self.model = model
        self.length = length

    def forward(
        self, tokens: torch.Tensor, start: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache: Any = StaticCache(self.model.config, max_cache_len=self.length)
        for layer, key, value in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.lazy_initialization(key, value)
            layer.keys, layer.values = key.clone(), value.clone()
            layer.cumulative_length = start.clone()
        positions = torch.arange(tokens.shape[1]) + start
        hidden = torch.arange(self.length) > positions[:, None]
        mask = torch.where(hidden, -torch.inf, 0.0)
        logits = self.model(
            tokens,
            cache,  # By position: its name differs between releases.
            attention_mask=mask[None, None],
            position_ids=positions[None],
            logits_to_keep=1,
        ).logits
        present = [
            part for layer in cache.layers for part in (layer.keys, layer.values)
        ]
        return logits, *present


def export(path: Path, length: int = CACHE_LENGTH) -> None:
    """Writes the model to `path`, with room for `length` tokens."""
    model = AutoModelForCausalLM.from_pretrained(MODEL, attn_implementation="eager")
    config = model.config
    parts = [f"{i}.{kind}" for i in range(config.n_layer) for kind in ("key", "value")]
    shape = (1, config.n_head, length, config.n_embd // config.n_head)
    tokens = torch.zeros(1, 2, dtype=torch.int64)
    start = torch.zeros(1, dtype=torch.int64)
    with torch.no_grad():
        torch.onnx.export(
            CachedStep(model, length).eval(),
            (tokens, start, *(torch.zeros(shape) for _ in parts)),
            path,
            input_names=["tokens", "start", *(f"past.{part}" for part in parts)],
            output_names=["logits", *(f"present.{part}" for part in parts)],
            dynamic_axes={"tokens": {1: "seq"}},
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    export(Path(sys.argv[1]))
