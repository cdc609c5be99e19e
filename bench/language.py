"""A 4-bit language model: a prompt, and single tokens after a short and a long one."""

import ctypes
import tempfile
from pathlib import Path
from typing import Any

import language_files
import numpy as np
import onnx
from cases import Case
from language_files import GGUF, ONNX
from numpy.typing import NDArray
from report import duration, size, table
from runners import HERE, Gcomp, Runner, load_library, start_session
from suites import REFERENCE
from timing import Repeatable, measure

CAPACITY, BLOCK = 2048, 128
FLAGS = [
    *["--dim", f"batch_size=1,kv_cache_dim=64,sequence_length=1..{BLOCK}"],
    *["--dim", f"past_sequence_length=0..{CAPACITY}"],
    *["--dim", f"total_sequence_length=1..{CAPACITY}"],
    *["--state", "past_key_values.*=present.*"],
]
# The tokens in the cache, and those of the call.
CALLS = {
    f"{BLOCK} tokens at once": (0, BLOCK),
    "One after 128": (128, 1),
    "One after 1,024": (1024, 1),
}
PIECES = [37, 1, 64, 1, 25]

Tokens = NDArray[np.int64]


def make_inputs(tokens: Tokens, past: int, count: int) -> dict[str, NDArray[Any]]:
    mask = np.ones((1, past + count), np.int64)
    return {
        "input_ids": tokens[None, past : past + count].copy(),
        "attention_mask": mask,
    }


class Decoder(Runner):
    """Holds a cache. A call reads `count` of the tokens, after `past` of them."""

    def seek(self, tokens: Tokens, past: int, count: int) -> None:
        raise NotImplementedError

    def feed(self, tokens: Tokens, pieces: list[int]) -> NDArray[Any]:
        """Gives the logits at the end of each piece."""
        logits = []
        for past, count in zip(np.cumsum([0, *pieces]).tolist(), pieces, strict=False):
            self.seek(tokens, past, count)
            self.call()
            logits.append(self.result().copy())
        return np.array(logits)


class Compiled(Decoder):
    def __init__(self, threads: int, *flags: str) -> None:
        self.model = Gcomp(Case(ONNX, {}, FLAGS), threads, *flags)

    def seek(self, tokens: Tokens, past: int, count: int) -> None:
        sizes = {
            "sequence_length": count,
            "past_sequence_length": past,
            "total_sequence_length": past + count,
        }
        pairs = zip(self.model.entry["buffers"], self.model.arrays, strict=True)
        cache = {b["name"]: array for b, array in pairs if b["role"] == "state"}
        self.model.bind(Case(ONNX, make_inputs(tokens, past, count) | cache, [], sizes))

    def call(self) -> None:
        self.model.call()

    def result(self) -> NDArray[Any]:
        return np.asarray(self.model.result()[0, -1])


class SharedCache(Decoder):
    """ONNX Runtime, with one buffer for each past and its present."""

    def __init__(self, threads: int, model: Path = ONNX) -> None:
        import onnxruntime as ort

        self.wrap = ort.OrtValue.ortvalue_from_numpy
        self.session = start_session(model, threads)
        self.binding = self.session.io_binding()
        self.cache = []
        for past in self.session.get_inputs()[2:]:
            self.cache.append(
                self.wrap(np.zeros((1, past.shape[1], CAPACITY, 64), "f"))
            )
            self.binding.bind_ortvalue_input(past.name, self.cache[-1])
            present = past.name.replace("past_key_values", "present")
            self.binding.bind_ortvalue_output(present, self.cache[-1])

    def seek(self, tokens: Tokens, past: int, count: int) -> None:
        self.inputs = make_inputs(tokens, past, count)
        for name, array in self.inputs.items():
            self.binding.bind_ortvalue_input(name, self.wrap(array))
        self.logits = np.zeros((1, count, self.session.get_outputs()[0].shape[2]), "f")
        self.binding.bind_ortvalue_output("logits", self.wrap(self.logits))

    def call(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def result(self) -> NDArray[Any]:
        return np.asarray(self.logits[0, -1])


class LlamaCpp(Decoder):
    """It computes the last position's logits only."""

    def __init__(self, threads: int) -> None:
        import llama_cpp

        self.logits_of = llama_cpp.llama_get_logits_ith
        self.model = llama_cpp.Llama(
            str(GGUF),
            n_ctx=CAPACITY,
            n_batch=BLOCK,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=True,
            verbose=False,
        )

    def seek(self, tokens: Tokens, past: int, count: int) -> None:
        self.past, self.tokens = past, tokens[past : past + count].tolist()

    def call(self) -> None:
        self.model.n_tokens = self.past
        self.model.eval(self.tokens)

    def result(self) -> NDArray[Any]:
        logits = self.logits_of(self.model.ctx, -1)
        return np.ctypeslib.as_array(logits, (self.model.n_vocab(),))


class MemoryLimit:
    """Reads as many bytes as a token needs, and does nothing else."""

    def __init__(self, count: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self.library = load_library(Path(folder), "-march=native", HERE / "limit.c")
        self.data = np.ones(count, np.uint8)

    def repeat(self, calls: int) -> None:
        start = ctypes.c_void_p(self.data.ctypes.data)
        self.library.limit_read(calls, start, ctypes.c_int64(self.data.size))


def read_tokens() -> Tokens:
    from tokenizers import Tokenizer

    text = (HERE.parent / "docs/architecture.md").read_text()
    tokenizer = Tokenizer.from_file(str(ONNX.with_name("tokenizer.json")))
    return np.array(tokenizer.encode(text).ids[:CAPACITY])


def describe_errors(decoders: dict[str, Decoder], tokens: Tokens) -> str:
    """Against the same file without the rounding of activations to 8 bits."""
    model = onnx.load(ONNX)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        exact = SharedCache(1, Path(file.name)).feed(tokens, PIECES)
    errors = (
        f"{name} {np.linalg.norm(d.feed(tokens, PIECES) - exact) / np.linalg.norm(exact):.2%}"
        for name, d in decoders.items()
    )
    return f"Distance of the logits from f32 on the ONNX file: {', '.join(errors)}.\n"


def compare(threads: int, rounds: int) -> str:
    language_files.prepare()
    tokens = read_tokens()
    whole, last = Compiled(threads), Compiled(threads, "--last", "logits=1")
    decoders: dict[str, Decoder] = {
        "gcomp": whole,
        REFERENCE: SharedCache(threads),
        "With --last": last,
        "llama.cpp": LlamaCpp(threads),
    }
    notes = describe_errors(decoders, tokens) if threads == 1 else ""
    for decoder in decoders.values():
        decoder.feed(tokens, [BLOCK] * (max(CALLS.values())[0] // BLOCK))

    lines = []
    # The longest first, since llama.cpp drops what follows a call's tokens.
    for title, (past, count) in reversed(CALLS.items()):
        for decoder in decoders.values():
            decoder.seek(tokens, past, count)
        runners: dict[str, Repeatable] = {**decoders}
        if threads == count == 1:
            row = sum(x.nbytes for x in last.model.arrays if x.ndim == 4) // CAPACITY
            runners["limit"] = MemoryLimit(last.model.object_bytes + past * row)
        times = measure(runners, rounds)

        def versus(ours: str, peer: str, times: Any = times) -> list[str]:
            ratio = times[peer].median / times[ours].median
            return [duration(times[ours]), duration(times[peer]), f"**{ratio:.2f}**"]

        limit = times.get("limit")
        share = f"{limit.median / times['gcomp'].median:.0%}" if limit else ""
        pairs = versus("gcomp", REFERENCE) + versus("With --last", "llama.cpp")
        lines.append([title, *pairs, share])
    if cost := whole.model.compile_cost if threads == 1 else None:
        notes += (
            f"It compiles in {cost.seconds:.1f} s and {size(cost.peak_bytes)}, to "
            f"{size(whole.model.object_bytes)}.\n"
        )
    names = list(decoders)
    header = ["Call", *names[:2], "Ratio", *names[2:], "Ratio", "Of memory limit"]
    return f"{table(header, reversed(lines))}\n{notes}"
