"""Models whose sizes vary, as their own tools export them. Each is compiled once,
and compared with ONNX Runtime, or the model in f64, at several sizes."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gcomp/exports"
# "The model runs inside the program and needs nothing else.", in Piper's phonemes.
SENTENCE = [
    *[41, 59, 3, 25, 120, 51, 122, 17, 59, 24, 3, 88, 120, 102, 26, 38, 3, 74, 26, 31],
    *[120, 14, 74, 17, 3, 41, 59, 3, 28, 88, 120, 27, 100, 66, 88, 39, 25, 3, 39, 26],
    *[17, 3, 26, 120, 21, 122, 17, 38, 3, 26, 120, 102, 126, 74, 44, 3, 120, 61, 24],
    *[31, 10, 3],
]


@dataclass(frozen=True)
class Recipe:
    # Writes the model to a path.
    export: Callable[[Path], object]
    flags: list[str]
    # Makes the inputs of a call, from one entry of `sizes`.
    make_inputs: Callable[..., Tensors]
    sizes: list[tuple[int, ...]]
    # Puts the outputs and the expected ones in the same order.
    arrange: Callable[[Tensors, Tensors], None] = lambda actual, expected: None
    # Whether to compare with the model in f64, in place of ONNX Runtime.
    wide_reference: bool = False


def dims(**ranges: object) -> list[str]:
    return [
        word for name, size in ranges.items() for word in ["--dim", f"{name}={size}"]
    ]


def download(repository: str, file: str) -> Callable[[Path], object]:
    def export(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, file), path)

    return export


def sentences(batch: int, length: int) -> Tensors:
    ids = np.random.default_rng(0).integers(1000, 20000, (batch, length))
    mask = np.arange(length) < length - np.arange(batch)[:, None]
    return {
        "input_ids": ids,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }


def phonemes(count: int) -> Tensors:
    """Speech as Piper frames it: a start, a pad after each phoneme, and an end. On
    random numbers the model magnifies rounding several times as much. Both noise
    scales are 0, so that the draws have no effect."""
    ids = np.zeros(count, np.int64)
    ids[::2] = np.resize([1, *SENTENCE], len(ids[::2]))
    ids[-1] = 2
    return {
        "input": ids[None],
        "input_lengths": np.array([count]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def picture(height: int, width: int, seed: int = 0) -> Tensors:
    """Smooth patches of colour, much the same at any size."""
    grid = np.random.default_rng(seed).random((3, 20, 20))
    rows, columns = (
        np.maximum(1 - np.abs(np.linspace(0, 19, size)[:, None] - np.arange(20)), 0)
        for size in (height, width)
    )
    return {"image": (rows @ grid @ columns.T).astype(np.float32)}


def pair_detections(actual: Tensors, expected: Tensors) -> None:
    """Scores that differ only by rounding may be in either order, and at the end of
    the list on either side of the cut. This pairs the others by label and place."""
    if len(actual["scores"]) != len(expected["scores"]):
        return
    clear = expected["scores"] > expected["scores"][-1] * 1.001
    distance = np.abs(expected["boxes"][:, None] - actual["boxes"]).sum(axis=2)
    distance[expected["labels"][:, None] != actual["labels"]] = np.inf
    partners = distance.argmin(axis=1)[clear]
    # Each rank still has to have its score.
    actual["scores"], expected["scores"] = (
        np.concatenate([outputs["scores"], outputs["scores"][order]])
        for outputs, order in [(actual, partners), (expected, clear)]
    )
    for name in ["boxes", "labels"]:
        actual[name] = actual[name][partners]
        expected[name] = expected[name][clear]


def export_ssdlite(path: Path) -> None:
    """With seeded weights, whose scores are spread like those of a trained detector:
    the background wins, and some thousands of boxes pass the threshold."""
    import torch
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    torch.manual_seed(0)
    model = ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None).eval()
    norms = [m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)]
    images = [torch.tensor(picture(320, 320, seed)["image"]) for seed in range(8)]
    with torch.no_grad():
        for norm in norms:
            norm.train().momentum = 1.0
        model(images)
        for layers in model.head.classification_head.module_list:
            weight, bias = layers[-1].weight, layers[-1].bias
            weight.normal_(0, 2 / weight.shape[1] ** 0.5)
            bias.view(-1, 91)[:, 0] = 10
    torch.onnx.export(
        model.eval(),
        ([images[0]],),
        path,
        input_names=["image"],
        output_names=["boxes", "scores", "labels"],
        dynamic_axes={"image": {1: "height", 2: "width"}},
        opset_version=17,
        dynamo=False,
    )


def from_optimum(file: str) -> Callable[[Path], object]:
    """One of the files that Optimum writes for Whisper."""

    def export(path: Path) -> None:
        folder = CACHE / "whisper-optimum"
        if not (folder / "complete").exists():
            with tempfile.TemporaryDirectory() as tools:
                pins = ROOT / "requirements/optimum.txt"
                install = ["pip", "install", "-q", "--no-deps", "--target", tools]
                subprocess.run([sys.executable, "-m", *install, "-r", pins], check=True)
                exporter = ["optimum.exporters.onnx", "-m", "openai/whisper-tiny"]
                task = ["--task", "automatic-speech-recognition-with-past"]
                subprocess.run(
                    [sys.executable, "-m", *exporter, *task, folder],
                    env=os.environ | {"PYTHONPATH": tools},
                    check=True,
                    capture_output=True,
                )
            (folder / "complete").touch()
        shutil.copyfile(folder / file, path)

    return export


def decoder_step(past: int, new: int = 1) -> Tensors:
    random = np.random.default_rng(0)
    inputs: Tensors = {"input_ids": random.integers(0, 50000, (1, new))}
    for layer in range(4):
        for source, length in [("decoder", past), ("encoder", 1500)]:
            for kind in ["key", "value"]:
                cache = random.standard_normal((1, 6, length, 64), np.float32)
                inputs[f"past_key_values.{layer}.{source}.{kind}"] = cache
    return inputs


def merged_step(past: int, new: int) -> Tensors:
    heard = np.random.default_rng(1).standard_normal((1, 1500, 384), np.float32)
    branch = np.array([past > 0])
    inputs = {"encoder_hidden_states": heard, "use_cache_branch": branch}
    return decoder_step(past, new) | inputs


GROWING_CACHE = [
    *dims(batch_size=1, encoder_sequence_length=1500),
    *dims(past_decoder_sequence_length="0..448"),
    *["--state", "past_key_values.*.decoder.key=present.*.decoder.key"],
    *["--state", "past_key_values.*.decoder.value=present.*.decoder.value"],
]
RECIPES = {
    "minilm-sizes": Recipe(
        download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        dims(batch_size="1..8", sequence_length="1..512"),
        sentences,
        [(1, 512), (1, 1), (1, 8), (1, 23), (1, 200), (5, 41), (8, 65)],
    ),
    "ssdlite": Recipe(
        export_ssdlite,
        dims(height="32..1080", width="32..1920"),
        picture,
        [(1080, 1920), (32, 32), (320, 320), (480, 640), (333, 217)],
        pair_detections,
    ),
    "whisper-with-past": Recipe(
        from_optimum("decoder_with_past_model.onnx"),
        GROWING_CACHE + dims(decoder_sequence_length=1),
        decoder_step,
        [(447,), (1,), (4,), (100,)],
    ),
    "whisper-merged": Recipe(
        from_optimum("decoder_model_merged.onnx"),
        GROWING_CACHE + dims(decoder_sequence_length="1..8"),
        merged_step,
        [(0, 4), (4, 1), (0, 8), (100, 3), (447, 1)],
    ),
    "piper": Recipe(
        download(
            "rhasspy/piper-voices",
            "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        ),
        [*dims(batch_size=1, phonemes="1..256"), "--bound", "1024"],
        phonemes,
        [(150,), (1,), (4,), (23,), (60,)],
        # In f32, ONNX Runtime is itself up to 2.1e-4 from this model run in f64.
        wide_reference=True,
    ),
}


def measure_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Relative to the largest magnitude."""
    if actual.shape != expected.shape:
        return float("inf")
    difference = np.abs(actual.astype(np.float64) - expected).max(initial=0)
    return float(difference / max(np.abs(expected).max(initial=0), 1e-30))


def call(model: Any, inputs: Tensors) -> Tensors:
    """The outputs by name; a cache is named as the output that it stands for."""
    entry = model.entries["main"]
    caches = [state for state in entry.states if state.name in inputs]
    sizes = {}
    for cache in caches:
        past = inputs[cache.name]
        sizes["past_decoder_sequence_length"] = past.shape[2]
        model.state[cache.name] = np.full(cache.shape, np.nan, np.float32)
        model.state[cache.name][:, :, : past.shape[2]] = past
    results = model(*(inputs[buffer.name] for buffer in entry.inputs), **sizes)
    results = results if isinstance(results, tuple) else (results,)
    outputs = {b.name: result for b, result in zip(entry.outputs, results, strict=True)}
    for cache in caches:
        length = inputs[cache.name].shape[2] + inputs["input_ids"].shape[1]
        name = cache.name.replace("past_key_values", "present")
        outputs[name] = model.state[cache.name][:, :, :length]
    return outputs


def check(name: str, program: Path, flags: list[str]) -> float:
    """The largest error of any output at any size."""
    import onnxruntime
    from wide_reference import WideReference

    os.environ["GCOMP"] = str(program)
    sys.path.insert(0, str(ROOT / "python"))
    import gcomp

    recipe = RECIPES[name]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder) / "model.onnx", Path(folder) / "model.so"
        recipe.export(source)
        command = [program, source, *recipe.flags, *flags, "-o", library]
        subprocess.run(command, check=True)
        model, session = gcomp.load(library), onnxruntime.InferenceSession(source)
        reference = WideReference(source) if recipe.wide_reference else session
    names = [output.name for output in session.get_outputs()]
    errors = []
    for size in recipe.sizes:
        inputs = recipe.make_inputs(*size)
        actual = call(model, inputs)
        expected = dict(zip(names, reference.run(None, inputs), strict=True))
        recipe.arrange(actual, expected)
        errors += [measure_error(actual[output], expected[output]) for output in names]
    return float(np.max(errors))
