"""The audio example, which needs no download, builds and passes its own check."""

import shutil
import sys

import numpy as np
from harness import GCOMP, ROOT, execute


def test_blocks_match_one_long_run(tmp_path):
    for source in (ROOT / "examples" / "audio").iterdir():
        if source.name in ("Makefile", "effect.c") or source.suffix == ".py":
            shutil.copy(source, tmp_path)
    make = ["make", "-C", tmp_path, f"GCOMP={GCOMP}", f"PYTHON={sys.executable}"]
    assert "Off from ONNX Runtime by" in execute(*make, "check").stdout

    # The check notices a single wrong sample.
    wet = np.fromfile(tmp_path / "wet.f32", np.float32)
    wet[64] += 0.01
    wet.tofile(tmp_path / "wet.f32")
    assert "more than" in execute(*make, "check", status=2).stderr
