"""What --precision does to pretrained models, on prose from Python's own manual."""

from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from cases import prepare
from numpy.typing import NDArray
from report import table
from runners import Gcomp
from workloads import WORKLOADS

PARAGRAPHS = 32
MIN_WORDS = 40


def paragraphs() -> list[str]:
    blocks = (b for _, text in sorted(topics.items()) for b in text.split("\n\n"))
    prose = (" ".join(b.split()) for b in blocks if b[:1].isupper())
    chosen = list(dict.fromkeys(p for p in prose if len(p.split()) >= MIN_WORDS))
    return chosen[:: len(chosen) // PARAGRAPHS][:PARAGRAPHS]


def run_on_prose(
    name: str, tokenizer: str, precision: str, read: Callable[[Any, Any], Any]
) -> NDArray[Any]:
    """`read` takes the result and the mask of real tokens, for each paragraph."""
    from transformers import AutoTokenizer

    case = prepare(name, WORKLOADS[name])
    model = Gcomp(case, 1, "--precision", precision)
    tokens, *others = model.arrays[: len(case.inputs)]
    encode, results = AutoTokenizer.from_pretrained(tokenizer), []
    for text in paragraphs():
        ids = encode(text, truncation=True, max_length=tokens.size)["input_ids"]
        mask = np.arange(tokens.size) < len(ids)
        tokens[0] = np.pad(ids, (0, tokens.size - len(ids)))
        for attention_mask in others[:1]:
            attention_mask[0] = mask
        model.call()
        results.append(read(model.result()[0], mask))
    return np.array(results)


def embed(precision: str) -> NDArray[Any]:
    def pool(states: Any, mask: Any) -> Any:
        return states[mask].sum(0) / np.linalg.norm(states[mask].sum(0))

    tokenizer = "sentence-transformers/all-MiniLM-L6-v2"
    return run_on_prose("minilm", tokenizer, precision, pool)


def predict(precision: str) -> NDArray[Any]:
    return run_on_prose(
        "prefill", "distilbert/distilgpt2", precision, lambda y, _: y.argmax(-1)
    )


def quality_table() -> str:
    embeddings, predictions = embed("f32"), predict("f32")

    def cells(precision: str) -> list[str]:
        cosines = (embed(precision) * embeddings).sum(-1)
        agreement = (predict(precision) == predictions).mean()
        return [
            precision,
            f"{cosines.mean():.5f}",
            f"{cosines.min():.5f}",
            f"{agreement:.1%}",
        ]

    header = [
        "Precision",
        "MiniLM: mean cosine",
        "Lowest",
        "distilgpt2: same next token",
    ]
    return table(header, map(cells, ["bf16", "int8", "int4"]))
