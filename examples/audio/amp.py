"""Makes the example's model and its input.

amp.py model OUT.onnx   an LSTM of 32 units that imitates an overdriven amplifier
amp.py notes OUT.f32    a second of plucked notes, as raw mono f32 at 48 kHz

The LSTM's weights are random and only its linear head is fitted, which takes no
framework and under a second.
"""

import sys

import numpy as np
import onnx
from numpy.typing import NDArray

RATE = 48_000
UNITS = 32

Array = NDArray[np.float64]

GRAPH = f"""
<ir_version: 8, opset_import: ["" : 17]>
amp (float[samples, 1, 1] dry, float[1, 1, {UNITS}] h, float[1, 1, {UNITS}] c)
    => (float[samples, 1, 1] wet,
        float[1, 1, {UNITS}] next_h, float[1, 1, {UNITS}] next_c) {{
    states, next_h, next_c = LSTM <hidden_size = {UNITS}> (dry, w, r, b, "", h, c)
    wet = MatMul (states, head)
}}
"""


def pluck(pitches: list[float], samples: int) -> Array:
    time = np.arange(samples) / RATE
    fade = np.exp(-5 * np.arange(samples) / samples)
    phases = 2 * np.pi * np.outer(pitches, time)
    notes: Array = fade * (0.6 * np.sin(phases) + 0.3 * np.sin(2 * phases))
    return notes.ravel()


def overdrive(dry: Array) -> Array:
    """What the model is to imitate: soft clipping, then a low-pass filter."""
    response = 0.3 * 0.7 ** np.arange(32)
    return np.convolve(np.tanh(5 * dry), response)[: len(dry)].astype(np.float64)


def run_lstm(dry: Array, w: Array, r: Array, b: Array) -> Array:
    h, c = np.zeros((2, UNITS))
    states = []
    for sample in dry:
        gates = (w * sample + r @ h + b).reshape(4, UNITS)
        enter, leave, keep = 1 / (1 + np.exp(-gates[:3]))
        c = keep * c + enter * np.tanh(gates[3])
        h = leave * np.tanh(c)
        states.append(h)
    return np.array(states)


def make_model() -> onnx.ModelProto:
    random = np.random.default_rng(0)
    w = random.normal(0, 2, 4 * UNITS)
    r = random.normal(0, 0.1, (4 * UNITS, UNITS))
    b = random.normal(0, 0.5, 4 * UNITS)
    dry = pluck([82, 147, 247, 440, 880], 2000)
    states = run_lstm(dry, w, r, b)
    # Ridge regression keeps the head small, and so rounding errors too.
    gram = states.T @ states + 0.1 * np.eye(UNITS)
    head = np.linalg.solve(gram, states.T @ overdrive(dry))

    model = onnx.parser.parse_model(GRAPH)
    weights = {
        "w": w[None, :, None],
        "r": r[None],
        "b": np.append(b, np.zeros_like(b))[None],
        "head": head,
    }
    for name, values in weights.items():
        tensor = onnx.numpy_helper.from_array(values.astype(np.float32), name)
        model.graph.initializer.append(tensor)
    return model


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["model", path]:
            onnx.save(make_model(), path)
        case ["notes", path]:
            # No multiple of the block size, as with most recordings.
            pluck([110, 165, 220, 330], 12_010).astype(np.float32).tofile(path)
        case _:
            sys.exit(__doc__)
