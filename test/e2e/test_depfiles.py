"""No file's name makes Make or Ninja miss a change."""

import os
import shlex
import time

import numpy as np
import pytest
from graphs import Graph, save
from harness import GCOMP, execute, gcomp
from programs import INCLUDE_DIR, write_weighted_model

# Both tools follow these.
PLAIN = [
    "epoch=3",
    "=a",
    "+=a",
    "a:b",
    "a(b)c",
    "a b",
    "a#b",
    "a$b",
    "a%b",
    "a[0]",
    "~",
]
PLAIN += ["define", "export", "a)"]
# Ninja may see a missing file in these.
FOR_MAKE = ["a|b", "a&b", "a&", "a'b", "a*b", "a\tb", "a:"]


def test_depfile(tmp_path):
    names = ["a b.npy", "größe#1.npy", "$(x).npy", "c:d.npy", "e=f.npy", "g%h.npy"]
    g = Graph()
    for name in [*names, names[0]]:
        np.save(tmp_path / name, np.float32([1]))
        g.output(g.constant(type="f32[1]", file=name))
    save(g, tmp_path / "my model.json")
    gcomp("my model.json", "-o", "m.o", "-MD", "-MP", cwd=tmp_path)
    assert (tmp_path / "m.d").read_text().startswith("m.o: my\\ model.json \\\n")

    (tmp_path / "Makefile").write_text("m.o:\n\t@echo '$?'\ninclude m.d\n")
    assert execute("make", "-s", cwd=tmp_path).stdout == ""
    for name in names:
        (tmp_path / name).unlink()
    assert execute("make", "-s", cwd=tmp_path).stdout == " ".join(names) + "\n"


class Project:
    """A model in `folder`, and the files with which `tool` builds `output`."""

    def __init__(self, root, tool, folder=".", weights="w.npy", output="m.o"):
        self.root, self.tool = root, tool
        (root / folder).mkdir(exist_ok=True)
        model = write_weighted_model(root / folder, weights, stem="m")
        self.weights = root / folder / weights
        source = model.relative_to(root)
        words = [GCOMP, source, "-o", output, "--emit", "json", "-MF", "m.d"]
        command = shlex.join(map(str, words + tool.split()[1:]))
        (root / "step").write_text(f"echo compiling; {command}")
        (root / "Makefile").write_text(
            f"out := {output}\n$(out):\n\t@sh step\n-include m.d\n"
        )
        (root / "build.ninja").write_text(
            "rule step\n command = sh step\n depfile = m.d\n deps = gcc\n"
            f"build {output}: step\n"
        )

    def compiles(self):
        return "compiling" in execute(self.tool.split()[0], cwd=self.root).stdout

    def check(self, may_repeat=False):
        assert self.compiles()
        assert may_repeat or not self.compiles()
        os.utime(self.weights, (time.time() + 1000,) * 2)
        assert self.compiles()


TOOLS = ["make", "make -MP", "ninja"]


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("place", ["folder", "weights"])
def test_odd_names(tmp_path, tool, place):
    for number, name in enumerate(PLAIN + FOR_MAKE):
        print(name)
        root = tmp_path / str(number)
        root.mkdir()
        project = Project(root, tool, **{place: name})
        project.check(may_repeat=tool == "ninja" and name in FOR_MAKE)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("output", ["epoch=3/m.o", "m&"])
def test_odd_name_of_the_output(tmp_path, tool, output):
    project = Project(tmp_path, tool, folder="epoch=3", output=output)
    project.check()


def test_a_cmake_rule_of_the_user_in_a_folder_with_an_equals_sign(tmp_path):
    root = tmp_path / "label=linux"
    root.mkdir()
    model = write_weighted_model(root)
    (root / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(app NONE)
        add_custom_command(OUTPUT m.o DEPFILE m.d COMMENT compiling
          COMMAND "{GCOMP}" "{model}" -o "{root}/build/m.o" -MD)
        add_custom_target(model ALL DEPENDS m.o)
    """)
    execute("cmake", root, "-B", root / "build", "-G", "Unix Makefiles")

    def compiles():
        return "compiling" in execute("cmake", "--build", root / "build").stdout

    assert compiles() and not compiles()
    os.utime(root / "w.npy", (time.time() + 1000,) * 2)
    assert compiles()


@pytest.mark.parametrize("tool", TOOLS)
def test_a_name_that_is_a_pattern_for_another_file(tmp_path, tool):
    (tmp_path / "w0.npy").touch()
    Project(tmp_path, tool, weights="w[0].npy").check(may_repeat=tool == "ninja")


@pytest.mark.parametrize(
    ("tool", "name"),
    [("ninja", "w "), ("ninja", "w (1)"), ("ninja", "w(1)"), ("make -MP", "w(1)")],
)
def test_an_ending_that_make_misreads(tmp_path, tool, name):
    (tmp_path / "w").touch()
    Project(tmp_path, tool, weights=name).check(may_repeat=tool != "ninja")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("w;echo.npy", "semicolon"),
        ("w\\", "final backslash"),
        ("m.json&step", "Ninja would take it for 'm.json' and 'step'"),
    ],
)
def test_a_name_that_would_be_misread_is_an_error(tmp_path, name, cause):
    Project(tmp_path, "make", weights=name)
    assert cause in execute("sh", "step", cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "m.o").exists()


@pytest.mark.parametrize("folder", ["my models", ".hidden", "../beside", "it's", "a=b"])
def test_gcomp_mk_follows_weights_in_any_folder(tmp_path, folder):
    root = tmp_path / "project"
    root.mkdir()
    (root / folder).mkdir()
    write_weighted_model(root / folder)
    goal = folder.replace(" ", "\\ ") + "/model.o"
    (root / "Makefile").write_text(
        f"GCOMP = {GCOMP}\ninclude {INCLUDE_DIR}/gcomp.mk\ngoal := {goal}\nall: $(goal)\n"
    )

    def compiles():
        return "-MF" in execute("make", cwd=root).stdout

    assert compiles() and not compiles()
    os.utime(root / folder / "w.npy", (time.time() + 1000,) * 2)
    assert compiles()
