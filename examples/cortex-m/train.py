"""Fits a small convolutional network to made-up waveforms, and quantises it.

usage: train.py MODEL.onnx SIGNALS.h EXPECTED.txt

The convolutions keep their random weights; least squares fits the last layer.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

KINDS = ["sine", "square", "sawtooth", "noise"]
LENGTH = 256
LAYERS = {"w1": (16, 1, 8), "w2": (32, 16, 5), "w3": (64, 32, 5), "w4": (64, 64, 3)}
NETWORK = f"""<ir_version: 10, opset_import: ["" : 17]>
waves (float[batch,1,{LENGTH}] samples) => (float[batch,?] scores) {{
    c1 = Conv <strides = [2]> (samples, w1)  r1 = Relu(c1)
    c2 = Conv <strides = [2]> (r1, w2)       r2 = Relu(c2)
    c3 = Conv <strides = [2]> (r2, w3)       r3 = Relu(c3)
    c4 = Conv(r3, w4)                        r4 = Relu(c4)
    pooled = GlobalAveragePool(r4)
    features = Flatten(pooled)
    scores = Gemm(features, head, offsets)
}}"""
Floats = NDArray[np.float32]
random = np.random.default_rng(0)


def make_signals(count: int) -> tuple[Floats, NDArray[np.int64]]:
    """Each kind in turn, at any pitch and phase, as an 8-bit converter reads it."""
    kinds = np.arange(count) % len(KINDS)
    periods = random.uniform(12, 40, (count, 1))
    phase = (np.arange(LENGTH) / periods + random.random((count, 1))) % 1
    noise = random.normal(0, 0.5, phase.shape)
    shapes = [np.sin(2 * np.pi * phase), np.sign(phase - 0.5), 2 * phase - 1, noise]
    signals = np.choose(kinds[:, None], shapes) + random.normal(0, 0.05, phase.shape)
    return (np.round(signals * 64).clip(-128, 127) / 64).astype("f4")[:, None], kinds


def assemble(weights: dict[str, Floats]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(NETWORK)
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def run(model: onnx.ModelProto, samples: Floats) -> Floats:
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return np.asarray(session.run(None, {"samples": samples})[0])


def fit(samples: Floats, kinds: NDArray[np.int64]) -> onnx.ModelProto:
    weights = {
        name: random.normal(0, (2 / (shape[1] * shape[2])) ** 0.5, shape).astype("f4")
        for name, shape in LAYERS.items()
    }
    width = LAYERS["w4"][0]
    identity = {"head": np.eye(width, dtype="f4"), "offsets": np.zeros(width, "f4")}
    features = run(assemble(weights | identity), samples)
    centred = features - features.mean(0)
    # The ridge keeps the weights small, so that they bear rounding to 8 bits.
    ridge = 1e-3 * len(samples) * np.eye(width)
    wanted = np.eye(len(KINDS))[kinds]
    head = np.linalg.solve(centred.T @ centred + ridge, centred.T @ wanted).astype("f4")
    return assemble(weights | {"head": head, "offsets": -features.mean(0) @ head})


class Calibration:
    def __init__(self, samples: Floats) -> None:
        self.batches = iter([{"samples": samples}])

    def get_next(self) -> dict[str, Floats] | None:
        return next(self.batches, None)


def main(model: str, header: str, expected: str) -> None:
    samples, kinds = make_signals(400)
    # With 7-bit weights, ONNX Runtime's sums are exact on every CPU.
    options = {"per_channel": True, "reduce_range": True}
    quantization.quantize_static(
        fit(samples, kinds), model, Calibration(samples), **options
    )

    samples, kinds = make_signals(200)
    found = run(onnx.load(model), samples).argmax(1)
    print(f"Right on {np.mean(found == kinds):.0%} of new signals")
    shown = len(KINDS) * 3
    rows = (",".join(str(int(x * 64)) for x in signal[0]) for signal in samples[:shown])
    names = ", ".join(f'"{kind}"' for kind in KINDS)
    Path(header).write_text(
        f"static const char *const kinds[] = {{{names}}};\n"
        f"static const signed char signals[][{LENGTH}] = {{\n"
        + "".join(f"{{{row}}},\n" for row in rows)
        + "};\n"
    )
    Path(expected).write_text("".join(f"{KINDS[kind]}\n" for kind in found[:shown]))


if __name__ == "__main__":
    main(*sys.argv[1:])
