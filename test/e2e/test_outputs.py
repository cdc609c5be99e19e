"""What gcomp writes, and what it leaves alone when something goes wrong."""

import fcntl
import os
import resource
import shutil
import signal
import stat
import subprocess

import numpy as np
import pytest
from graphs import Graph, save
from harness import GCOMP, execute, gcomp
from programs import MLP, MLP_MAIN, MLP_OUTPUT, link, write_weighted_model


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    write_weighted_model(folder)
    for output in ["model.so", "model.o"]:
        gcomp("model.json", "-o", output, "-MD", "--name", "earlier", cwd=folder)
    return folder


@pytest.fixture
def built(template, tmp_path):
    """A folder with a model and its outputs from an earlier compile."""
    return shutil.copytree(template, tmp_path / "built")


def fail(folder, *arguments, status, wrapper=(), **options):
    """Runs gcomp in `folder`, which must stay as it was. Gives the message."""
    before = snapshot(folder)
    result = execute(*wrapper, GCOMP, *arguments, status=status, cwd=folder, **options)
    assert snapshot(folder) == before
    return result.stderr


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"op": "relu"', '"op" "relu"', 6, "':'"),
        ('"relu"', '"rellu"', 6, "'rellu'"),
        ('"f32[1,2]"', '"f32[1,5]"', 4, "f32[1,5]"),
        ("w.npy", "gone.npy", 2, "gone.npy"),
    ],
    ids=["bad JSON", "unknown op", "shape mismatch", "missing weights"],
)
def test_wrong_input(built, old, new, line, cause):
    source = built / "model.json"
    source.write_text(source.read_text().replace(old, new))
    message = fail(built, "model.json", "-o", "model.o", "-MD", status=1)
    place, _, text = message.partition(": error: ")
    assert place.split(":")[:2] == ["model.json", str(line)]
    assert cause in text


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", "model.json"],
        ["-o", "../built/w.npy", "--emit", "obj"],
        ["-o", "model.o", "-MF", "model.json"],
        ["-o", "symbolic.o"],
        ["-o", "hard.o"],
        ["-o", "header.o"],
    ],
    ids=" ".join,
)
def test_inputs_are_not_overwritten(built, arguments):
    (built / "symbolic.o").symlink_to("model.json")
    (built / "hard.o").hardlink_to(built / "w.npy")
    (built / "header.h").symlink_to("w.npy")
    assert "is an input" in fail(built, "model.json", *arguments, status=2)


def test_foreign_header_is_not_overwritten(built):
    (built / "model.h").write_text("int mine;\n")
    message = fail(built, "model.json", "-o", "model.o", status=2)
    assert "'model.h' was not written by gcomp" in message


def test_full_disk(built):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    arguments = ["model.json", "-o", "model.o"]
    message = fail(built, *arguments, status=1, preexec_fn=limit_files)
    assert "cannot write 'model.o': File too large" in message
    # The last file to be written fails, and so holds back the first two.
    assert "No space left" in fail(built, *arguments, "-MF", "/dev/full", status=1)


def cut_short(path):
    os.truncate(path, 0)


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\2\3\4")


def replace(path):
    shutil.copy(path, path.with_suffix(".new")).rename(path)


@pytest.mark.parametrize(
    ("change", "step", "arguments"),
    [
        (cut_short, "import", "-o model.o"),
        (cut_short, "import", "-o model.mlir"),
        (cut_short, "lower-to-llvm", "-o model.o -O0"),
        (cut_short, "lower-to-llvm", "-o model.so -O0"),
        (cut_short, "lower-to-llvm", "bench -O0 --seconds 0"),
        (overwrite, "import", "-o model.o"),
        (overwrite, "import", "bench --seconds 0"),
        (replace, "import", "-o model.o"),
    ],
)
def test_a_weight_file_changes_during_the_compile(built, change, step, arguments):
    weights = built / "large.npy"
    np.save(weights, np.arange(1 << 16, dtype=np.float32).reshape(256, 256))
    os.utime(weights, (0, 0))
    g = Graph()
    x = g.matmul(g.input("x", "f32[1,256]"), g.constant(file=weights.name))
    for _ in range(200):
        x = g.add(x, x)
    save(g.output(x), built / "large.json")
    before = snapshot(built)

    # The dump does not fit in the pipe, so gcomp waits there.
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    command = [GCOMP, *arguments.split(), "large.json", "--print-after", step]
    process = subprocess.Popen(command, cwd=built, stderr=writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as dump:
        dump.read(1)
        change(weights)
        last_line = dump.read().decode().splitlines()[-1:]
    if change is replace:
        assert process.wait() == 0
        return
    assert process.wait() == 1
    assert last_line[0].startswith("gcomp: error: 'large.npy' was changed or cut short")
    before[weights.relative_to(built)] = weights.read_bytes()
    assert snapshot(built) == before


@pytest.mark.parametrize(
    ("triple", "linker"),
    [
        ("aarch64-linux-android", "aarch64-linux-android-clang"),
        ("x86_64-linux-android24", "x86_64-linux-android24-clang"),
        ("x86_64-unknown-linux-musl", "x86_64-linux-musl-gcc"),
        ("x86_64-unknown-freebsd14", "x86_64-freebsd14-clang"),
    ],
)
def test_another_platform_needs_its_own_linker(built, tmp_path, triple, linker):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ["cc", "aarch64-linux-gnu-gcc", "x86_64-linux-gnu-gcc"]:
        (tools / name).symlink_to(shutil.which("true"))
    arguments = ["model.json", "-o", "model.so", "--target", triple]
    environment = {**os.environ, "PATH": str(tools)}
    message = fail(built, *arguments, status=1, env=environment)
    assert f"'{linker}'" in message and "GCOMP_CC" in message

    (tools / linker).write_text('#!/bin/sh\necho linked > "$3"\n')
    (tools / linker).chmod(0o755)
    gcomp(*arguments, cwd=built, env=environment)
    assert (built / "model.so").read_text() == "linked\n"


def test_read_only_folder(built):
    # Permissions bind root only without this capability.
    wrapper = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    built.chmod(0o555)
    message = fail(built, "model.json", "-o", "model.o", status=1, wrapper=wrapper)
    built.chmod(0o755)
    assert "cannot write 'model.o': Permission denied" in message


def test_path_that_is_no_file(built):
    assert "No such file" in fail(built, "model.json", "-o", "no/model.o", status=1)
    (built / "model.h").unlink()
    (built / "model.h").mkdir()
    assert "Is a directory" in fail(built, "model.json", "-o", "model.o", status=1)


def with_linker(folder, script):
    (folder / "linker").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "linker").chmod(0o755)
    return {**os.environ, "GCOMP_CC": str(folder / "linker")}


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_signal_while_writing(built, number):
    # The linker runs when temporary files exist.
    environment = with_linker(built, f'cc "$@" && kill -{number:d} $PPID')
    fail(
        built,
        *["model.json", "-o", "model.so"],
        status=-number,
        env=environment,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )


def test_failed_link(built):
    environment = with_linker(built, "exit 3")
    message = fail(built, "model.json", "-o", "model.so", status=1, env=environment)
    assert "cannot link 'model.so'" in message


def test_links_and_devices_stay_what_they_are(built):
    (built / "100% link.o").symlink_to("model.o")
    gcomp("model.json", "-o", "100% link.o", cwd=built)
    assert (built / "100% link.o").is_symlink()
    assert b"_100__link_run" in (built / "model.o").read_bytes()

    os.mkfifo(built / "pipe")
    reader = os.open(built / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    gcomp("model.json", "-o", "pipe", cwd=built)
    assert os.read(reader, 4) == b"\x7fELF"
    os.close(reader)
    assert stat.S_ISFIFO((built / "pipe").stat().st_mode)


@pytest.mark.parametrize("ending", ["o", "so", "s", "ll", "mlir", "json", "dot"])
def test_same_bytes_from_any_folder(tmp_path, ending):
    outputs = []
    for folder in [tmp_path / "a", tmp_path / "größer als a"]:
        (folder / "out").mkdir(parents=True)
        source = write_weighted_model(folder)
        result = gcomp(source, "-o", folder / "out" / f"model.{ending}")
        assert result.stdout + result.stderr == ""
        outputs.append(snapshot(folder / "out"))
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) == (1 if ending in ["mlir", "json", "dot"] else 2)


@pytest.mark.parametrize("ending", ["s", "ll", "mlir", "json"])
def test_text_compiles_to_the_same_results(tmp_path, ending):
    text = tmp_path / f"model.{ending}"
    gcomp(*MLP, "-o", text)
    if ending == "ll":
        execute("clang-22", "-w", "-c", text, "-o", tmp_path / "model.o")
    elif ending != "s":
        gcomp("-", "-o", tmp_path / "model.o", input=text.read_text())
    program = link(tmp_path, MLP_MAIN, text if ending == "s" else tmp_path / "model.o")
    assert execute(*program).stdout == MLP_OUTPUT
