"""Compares what `embed --save` wrote with ONNX Runtime: check.py MODEL TENSORS"""

import io
import sys
from pathlib import Path

import numpy as np
import onnxruntime

WIDTH = 384
TOLERANCE = 1e-4


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1])
    saved = io.BytesIO(Path(sys.argv[2]).read_bytes())
    errors = []
    while count := int.from_bytes(saved.read(8), sys.byteorder):
        ids = np.frombuffer(saved.read(8 * count), np.int64)[None]
        hidden = np.frombuffer(saved.read(4 * count * WIDTH), np.float32)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        expected = session.run(None, inputs)[0].ravel()
        errors.append(abs(hidden - expected).max() / abs(expected).max())
    worst = np.max(errors)
    print(f"Off from ONNX Runtime by {worst:.1e} of the largest magnitude.")
    sys.exit(0 if worst <= TOLERANCE else f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
