#!/usr/bin/env bash
# Does what a new user does, in a folder with the wheels and what prepare.py wrote.
set -euo pipefail
cd "$(dirname "$0")"

python3 -m venv venv
export PATH=$PWD/venv/bin:$PATH
pip install -q --no-index --find-links . gcomp
gcomp model.onnx -o model.o
cc -I"$(gcomp --print-include-dir)" main.c model.o -lm -pthread -o main
./main <x.bin >found.bin
echo "from no environment to a linked program's result: $SECONDS s"

python - <<'PYTHON'
import gcomp
import numpy as np

x, y, found = (np.fromfile(f"{name}.bin", np.float32) for name in ["x", "y", "found"])
np.testing.assert_allclose(found, y, atol=1e-5)
np.testing.assert_allclose(gcomp.compile("model.onnx", threads=2)(x[None])[0], y, atol=1e-5)
gcomp.build("model.onnx", "arm.o", target="aarch64-linux-gnu")
PYTHON
gcomp bench model.onnx --seconds 0.1
echo "the wheel works"
