"""A component includes only the components beneath it."""

import re

import pytest
from harness import ROOT

BASE = {"Dialect", "Support"}
BENEATH = {
    "Support": set(),
    "Dialect": {"Support"},
    "Import": BASE,
    "Transforms": BASE,
    "Codegen": BASE,
    "Target": {*BASE, "Codegen"},
    "Driver": {*BASE, "Codegen", "Import", "Runtime", "Target", "Transforms"},
}


@pytest.mark.parametrize("component", BENEATH)
def test_includes_run_downward(component):
    folders = [ROOT / "lib" / component, ROOT / "include" / "gcomp" / component]
    files = [path for folder in folders for path in folder.rglob("*.*")]
    assert files
    upward = [
        (str(path.relative_to(ROOT)), used)
        for path in files
        for used in re.findall(r'include "gcomp/(\w+)/', path.read_text())
        if used != component and used not in BENEATH[component]
    ]
    assert not upward
