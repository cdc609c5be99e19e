"""Prints the pass reference: python3 scripts/pass_docs.py > docs/passes.md"""

import os
import re
import shutil
import subprocess
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[1] / "include"
SEARCH_PATH = os.pathsep.join(["/usr/lib/llvm-22/bin", os.environ["PATH"]])

# Each folder of include/gcomp that has a Passes.td, in the order of the stages.
STAGES = {"Transforms": "Graph passes", "Codegen": "Code generation"}

INTRODUCTION = """\
# Passes

<!-- Generated from TableGen: python3 scripts/pass_docs.py > docs/passes.md -->

`gcomp-opt` runs any pass alone on the dialect's text, and `gcomp --print-after PASS`
shows the program after it. Both take `--remarks`.

```sh
gcomp model.json -o model.mlir
gcomp-opt model.mlir --lift-closures --loop-unroll-budget=budget=100 --remarks
```
"""


def describe(definitions: Path) -> str:
    tblgen = shutil.which("mlir-tblgen", path=SEARCH_PATH)
    if not tblgen:
        raise SystemExit("mlir-tblgen is not installed")
    upstream = Path(tblgen).resolve().parents[1] / "include"
    command = [tblgen, "-gen-pass-doc", f"-I{INCLUDE}", f"-I{upstream}"]
    text = subprocess.check_output([*command, definitions], text=True)
    text = re.sub(r"<!--.*-->", "", text).replace("### `-", "### `")
    return re.sub(r"^-(?=\S+ +: )", "", text, flags=re.MULTILINE).strip()


def main() -> None:
    print(INTRODUCTION, end="")
    for folder, title in STAGES.items():
        for definitions in (INCLUDE / "gcomp" / folder).glob("Passes.td"):
            print(f"\n## {title}\n\n{describe(definitions)}")


if __name__ == "__main__":
    main()
