"""Finds the program, and what is installed around it."""

import os
import shutil
from pathlib import Path


def find_program() -> Path:
    """The one that $GCOMP names, or that came with this package, or on the PATH."""
    if chosen := os.environ.get("GCOMP"):
        candidates = [chosen]
    else:
        # pip's --target is the prefix itself; else it is PREFIX/lib/pythonX/packages.
        packages = Path(__file__).resolve().parents[1]
        prefixes = [packages, *packages.parents[2:3]]
        candidates = [str(prefix / "bin" / "gcomp") for prefix in prefixes] + ["gcomp"]
    for candidate in candidates:
        if path := shutil.which(candidate):
            return Path(path).resolve()
    raise FileNotFoundError(
        f"cannot find the program '{candidates[-1]}'; give its path in $GCOMP"
    )


def find_pool_library() -> Path:
    return find_program().parents[1] / "libexec" / "gcomp" / "pool.so"
