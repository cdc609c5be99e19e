"""Compares what `embed --save` wrote with ONNX Runtime: check.py MODEL TENSORS"""

import sys

import numpy as np
import onnxruntime

TOKENS, WIDTH = 128, 384
TOLERANCE = 1e-4
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
RECORD = np.dtype(
    [(name, np.int64, (1, TOKENS)) for name in INPUTS]
    + [("hidden", np.float32, (1, TOKENS, WIDTH))]
)


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1])
    errors = []
    for record in np.fromfile(sys.argv[2], RECORD):
        (expected,) = session.run(None, {name: record[name] for name in INPUTS})
        errors.append(abs(record["hidden"] - expected).max() / abs(expected).max())
    worst = np.max(errors)
    print(f"Off from ONNX Runtime by {worst:.1e} of the largest magnitude.")
    sys.exit(0 if worst <= TOLERANCE else f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
