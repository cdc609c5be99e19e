"""lit's configuration: `lit -s test`, with `-Dbuild=DIR` for another build tree."""

import os
from pathlib import Path
from typing import Any

import lit.formats

# lit runs this file with both names defined.
config: Any = globals()["config"]
lit_config: Any = globals()["lit_config"]

root = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", root / "build")).resolve()
llvm_tools = lit_config.params.get("llvm_tools", "/usr/lib/llvm-22/bin")

config.name = "gcomp"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "e2e", "unit", "graphs"]
config.test_source_root = str(root)
config.test_exec_root = str(build / "lit")
config.substitutions.append(("%graphs", str(root / "test" / "graphs")))
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), llvm_tools, os.environ["PATH"]]
)
config.environment["GCOMP_VERIFY"] = "1"
