"""An installed gcomp under real Make and CMake, its man page and completion."""

import os
import platform
import re
import shutil

import numpy as np
import pytest
from harness import GCOMP, ROOT, execute, gcomp
from programs import EXAMPLES, MLP, MLP_MAIN, MLP_OUTPUT, write_weighted_model
from targets import PLATFORMS

DOUBLED_WEIGHTS = np.float32([[2, -2, 1], [4, 0, -6]])
DOUBLED_OUTPUT = "y = [10.5, 0, 0]\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation, moved away from where it was installed."""
    folder = tmp_path_factory.mktemp("install")
    execute("cmake", "--install", GCOMP.parents[1], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "usr")


@pytest.fixture
def make(prefix, tmp_path):
    environment = {**os.environ, "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
    return lambda *words: execute("make", *words, cwd=tmp_path, env=environment).stdout


def test_mlp_example(tmp_path, make):
    for name in ["Makefile", "main.c", "model.json"]:
        shutil.copy(EXAMPLES / "mlp" / name, tmp_path)
    assert make("-s", "run") == MLP_OUTPUT


def test_make_rebuilds_when_needed_and_only_then(tmp_path, make):
    folder = tmp_path / "deep" / "down"
    folder.mkdir(parents=True)
    source = write_weighted_model(folder, "old weights.npy", stem="net")
    (tmp_path / "main.c").write_text(MLP_MAIN.read_text().replace("model.h", "net.h"))
    (tmp_path / "Makefile").write_text(
        "include $(shell gcomp --print-include-dir)/gcomp.mk\n"
        "CFLAGS = -Ideep/down\n"
        "LDLIBS = -lm\n"
        "main: main.o deep/down/net.o\n"
        "main.o: deep/down/net.h\n"
        "deep/down/net.o: GCOMPFLAGS += --name model\n"
    )

    def rebuild(expected):
        log = make("-j4")
        assert log.count("gcomp 'deep") == 1 and "main.c" in log
        assert execute(tmp_path / "main").stdout == expected
        assert "'main' is up to date" in make("-j4")

    rebuild(MLP_OUTPUT)
    np.save(folder / "old weights.npy", DOUBLED_WEIGHTS)
    rebuild(DOUBLED_OUTPUT)
    (folder / "old weights.npy").unlink()
    write_weighted_model(folder, "new.npy", stem=source.stem)
    rebuild(MLP_OUTPUT)
    (folder / "net.h").unlink()
    make()
    assert (folder / "net.h").exists()


def configure(folder, prefix, call, *options):
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(app C)
        find_package(gcomp 0.1 REQUIRED)
        gcomp_add_model({call})
        add_executable(app "{MLP_MAIN}")
        target_link_libraries(app PRIVATE net gcomp::pool)
    """)
    build = folder / "build"
    execute("cmake", folder, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    return build


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_rebuilds_when_needed_and_only_then(tmp_path, prefix, generator):
    folder = tmp_path / "my app"
    folder.mkdir()
    write_weighted_model(folder, "größe 1.npy")
    build = configure(folder, prefix, "net model.json NAME model", "-G", generator)

    def compiles():
        return "Compiling model" in execute("cmake", "--build", build, "-j4").stdout

    assert compiles()
    assert execute(build / "app").stdout == MLP_OUTPUT
    assert not compiles()
    np.save(folder / "größe 1.npy", DOUBLED_WEIGHTS)
    assert compiles()
    assert execute(build / "app").stdout == DOUBLED_OUTPUT


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_with_odd_names(tmp_path, prefix, generator):
    folder = tmp_path / "epoch=3"
    folder.mkdir()
    write_weighted_model(folder)
    build = configure(folder, prefix, "net model.json NAME model", "-G", generator)

    def compiles():
        result = execute("cmake", "--build", build, "--target", "net")
        return "Compiling model" in result.stdout

    assert compiles() and not compiles()
    for name in ["a(1).npy", "a:b.npy", "a|b.npy", "a&b.npy", "a&"]:
        write_weighted_model(folder, name)
        assert compiles()
        (folder / name).touch()
        assert compiles()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="crosses from x86-64")
def test_cmake_follows_a_cross_toolchain(tmp_path, prefix):
    build = configure(
        tmp_path,
        prefix,
        f'net "{MLP[0]}" NAME model CPU cortex-a72 OPTIONS --dim batch=1',
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
        "-DCMAKE_EXE_LINKER_FLAGS=-static",
    )
    execute("cmake", "--build", build)
    assert execute("qemu-aarch64", build / "app").stdout == MLP_OUTPUT


@pytest.mark.parametrize(
    ("target", "system", "triple"),
    [
        ("mingw", "Windows", "x86_64-w64-windows-gnu"),
        ("cortex-m7", "Generic", 'thumbv7em-unknown-none-eabihf", cortex-m7'),
    ],
)
def test_cmake_follows_other_platforms(tmp_path, prefix, target, system, triple):
    chosen = PLATFORMS[target]
    chosen.prepare()
    flags = " ".join(map(str, chosen.compiler[1:]))
    build = configure(
        tmp_path,
        prefix,
        f'net "{MLP[0]}" NAME model OPTIONS --dim batch=1',
        f"-DCMAKE_SYSTEM_NAME={system}",
        f"-DCMAKE_C_COMPILER={chosen.compiler[0]}",
        f"-DCMAKE_C_FLAGS={flags}",
        f"-DCMAKE_C_STANDARD_LIBRARIES={chosen.support[0]}",
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
    )
    execute("cmake", "--build", build)
    assert triple in (build / "net.gcomp" / "model.h").read_text()
    assert execute(*chosen.command(build / "app")).stdout == MLP_OUTPUT


@pytest.mark.parametrize(
    ("settings", "triple"),
    [
        ("MSVC=1", "x86_64-pc-windows-msvc"),
        ("MSVC=1 CMAKE_C_COMPILER_ARCHITECTURE_ID=ARM64", "aarch64-pc-windows-msvc"),
        ("CMAKE_C_COMPILER_TARGET=armv7-none-linux-androideabi24", "armv7-none-linux"),
        (
            "APPLE=1 CMAKE_SYSTEM_NAME=iOS CMAKE_OSX_ARCHITECTURES=arm64 "
            "CMAKE_OSX_DEPLOYMENT_TARGET=14 CMAKE_OSX_SYSROOT=iphonesimulator",
            "arm64-apple-ios14-simulator",
        ),
    ],
)
def test_cmake_follows_toolchains_that_are_not_here(tmp_path, prefix, settings, triple):
    lines = [f"set({setting.replace('=', ' ')})" for setting in settings.split()]
    configure_as_if(tmp_path, prefix, lines)
    execute("cmake", "--build", tmp_path)
    assert triple in (tmp_path / "net.gcomp" / "net.h").read_text()


def configure_as_if(tmp_path, prefix, lines, options="", status=0):
    """`lines` set the variables that CMake would for a toolchain."""
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(app NONE)
        find_package(gcomp REQUIRED)
        function(add_as_if_with_that_toolchain)
          set(CMAKE_C_COMPILER_LOADED 1)
          {chr(10).join(lines)}
          gcomp_add_model(net "{MLP[0]}" OPTIONS --dim batch=1 {options})
        endfunction()
        add_as_if_with_that_toolchain()
        set(CMAKE_C_CREATE_STATIC_LIBRARY "true")
    """)
    path = f"-DCMAKE_PREFIX_PATH={prefix}"
    return execute("cmake", tmp_path, "-B", tmp_path, path, status=status)


def arm_toolchain(triple, flags):
    return [f"set(CMAKE_C_COMPILER_TARGET {triple})", f"add_compile_options({flags})"]


@pytest.mark.parametrize(
    ("triple", "flags", "cpu"),
    [
        ("arm-none-eabihf", "-mcpu=cortex-m7 -mfpu=fpv5-d16", "cortex-m7"),
        ("arm-none-eabihf", "-mcpu=cortex-m7 -mfpu=fpv5-sp-d16", "cortex-m4"),
        ("arm-none-eabihf", "-mcpu=cortex-m7 -mcpu=cortex-m7+nofp.dp", "cortex-m4"),
        ("arm-none-eabihf", "-mcpu=cortex-m85+nopacbti -mfpu=auto", "cortex-m85"),
        ("arm-none-eabihf", "-mcpu=cortex-m55+nomve", "cortex-m33"),
        ("thumbv8.1m.main-none-eabihf", "-mfpu=fpv5-sp-d16", "cortex-m33"),
        ("arm-none-eabi", "-mcpu=cortex-m55+nomve+nofp", "cortex-m55"),
        ("arm-none-eabi", "-mcpu=cortex-m33+nodsp", "cortex-m3"),
        ("arm-linux-gnueabihf", "-mcpu=cortex-a7 -mfpu=neon-vfpv4", "cortex-a7"),
    ],
)
def test_cmake_keeps_to_what_an_arm_core_has(tmp_path, prefix, triple, flags, cpu):
    configure_as_if(tmp_path, prefix, arm_toolchain(triple, flags))
    execute("cmake", "--build", tmp_path)
    assert re.search(rf'", {cpu}\b', (tmp_path / "net.gcomp" / "net.h").read_text())


@pytest.mark.parametrize(
    ("triple", "flags"),
    [
        ("arm-none-eabihf", "-mcpu=cortex-m33+nodsp"),
        ("arm-none-eabihf", "-mcpu=cortex-m55+nofp"),
        ("arm-linux-gnueabihf", "-mcpu=cortex-a9+nosimd"),
        ("arm-linux-gnueabihf", "-mfpu=vfpv3-d16"),
    ],
)
def test_cmake_refuses_an_arm_core_that_lacks_too_much(tmp_path, prefix, triple, flags):
    lines = arm_toolchain(triple, flags)
    assert "has no CPU for" in configure_as_if(tmp_path, prefix, lines, status=1).stderr
    for options in ["CPU generic", "--cpu generic"]:
        configure_as_if(tmp_path, prefix, lines, options)


def complete(prefix, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gcomp "$1"'
    completion = prefix / "share" / "bash-completion" / "completions" / "gcomp"
    listing = script + '; echo "${COMPREPLY[@]}"'
    return execute("bash", "-c", listing, completion, GCOMP, *words).stdout.split()


def test_completion(prefix):
    assert complete(prefix, "insp") == ["inspect"]
    assert complete(prefix, "m.onnx", "--emit", "o") == ["obj"]
    assert complete(prefix, "m.onnx", "-M") == ["-MD", "-MF", "-MP"]
    assert complete(prefix, "bench", "--pro") == ["--profile"]


@pytest.mark.parametrize(
    "command", [[], ["run"], ["check"], ["bench"], ["inspect"]], ids=str
)
def test_every_option_is_documented(prefix, command):
    options = complete(prefix, *command, "-")
    assert "--dim" in options and "--dim" in gcomp(*command, "--help").stdout
    man_page = (prefix / "share/man/man1/gcomp.1").read_text().replace("\\-", "-")
    for text in [man_page, (ROOT / "docs" / "command-line.md").read_text()]:
        assert set(options) <= set(re.findall(r"-[-A-Za-z]+", text))
