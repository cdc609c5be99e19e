"""Compares the blocks with one run of ONNX Runtime: check.py MODEL DRY WET"""

import sys

import numpy as np
import onnxruntime

TOLERANCE = 1e-4


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1])
    dry, wet = (np.fromfile(path, np.float32)[:, None, None] for path in sys.argv[2:])
    zeros = np.zeros(session.get_inputs()[1].shape, np.float32)
    (expected,) = session.run(["wet"], {"dry": dry, "h": zeros, "c": zeros})
    if wet.shape != expected.shape:
        sys.exit(f"Expected {len(expected)} samples, found {len(wet)}.")
    error = abs(wet - expected).max() / abs(expected).max()
    print(f"Off from ONNX Runtime by {error:.1e} of the largest magnitude.")
    sys.exit(0 if error <= TOLERANCE else f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
