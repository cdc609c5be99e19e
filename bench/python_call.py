"""python_call.py MODEL: what a call through the Python package adds to one from C.

The model must have fixed shapes and one input. Rounds of the two alternate, so that
both see the same machine.
"""

import json
import statistics
import subprocess
import sys
import timeit

import gcomp
import numpy as np
from gcomp._installation import find_program

ROUNDS, CALLS = 9, 1000

model = gcomp.compile(sys.argv[1])
(buffer,) = next(iter(model.entries.values())).inputs
x = np.random.default_rng(0).uniform(-1, 1, buffer.resolve_shape({}))
timer = timeit.Timer("model(x)", globals={"model": model, "x": x.astype(buffer.dtype)})
command = [str(find_program()), "bench", sys.argv[1], "--json", "--seconds", "0.05"]

from_c, from_python = [], []
for _ in range(ROUNDS):
    from_c.append(json.loads(subprocess.check_output(command))["median_us"])
    from_python.append(statistics.median(timer.repeat(9, CALLS)) / CALLS * 1e6)
c, python = statistics.median(from_c), statistics.median(from_python)
print(f"C {c:.2f} us, Python {python:.2f} us: {python - c:.2f} us more")
