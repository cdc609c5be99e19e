"""Objects for systems that nothing here runs: they link with lld, and their symbols,
sections and unwind data are as those systems want them."""

import os
import re

import numpy as np
import pytest
from graphs import Graph, save
from harness import execute, gcomp
from programs import INCLUDE_DIR, STRICT

TOOLS = "/usr/lib/llvm-22/bin"
FUNCTIONS = "run call error failed_node info cpu supported workspace_size"
PUBLIC = {f"model_{name}" for name in FUNCTIONS.split()}
TABLE = np.random.default_rng(0).standard_normal(50_001, np.float32)


def tool(name, *arguments, **options):
    return execute(f"{TOOLS}/{name}", *arguments, **options).stdout


@pytest.fixture
def compile_for(tmp_path):
    """Compiles a model with weights, a pool's task and a kernel whose frame is larger
    than a page."""

    def compile_model(triple, *flags, output="model.o", **options):
        g = Graph()
        x = g.input("x", f"f32[{TABLE.size}]")
        g.output(g.erf(g.mul(x, g.constant(TABLE)), outputs="y"))
        g.output(*(g.neg(g.input(None, "i32[]")) for _ in range(270)))
        source = save(g, tmp_path / "model.json")
        gcomp(source, "--target", triple, *flags, "-o", tmp_path / output, **options)
        return tmp_path / output

    return compile_model


def symbols(path, kinds):
    lines = (line.split() for line in tool("llvm-nm", path).splitlines())
    return {words[-1] for words in lines if words[-2] in kinds}


def check_weights(library):
    """They are whole, once, and on a cache line."""
    content = library.read_bytes()
    assert content.count(TABLE.tobytes()) == 1
    assert content.index(TABLE.tobytes()) % 64 == 0


@pytest.mark.parametrize(
    ("triple", "system"),
    [
        ("arm64-apple-macos11", "macos 11.0"),
        ("x86_64-apple-macos11", "macos 11.0"),
        ("arm64-apple-ios14", "ios 14.0"),
    ],
)
def test_apple(tmp_path, compile_for, triple, system):
    name, version = system.split()
    linker = ["ld64.lld", "-arch", triple.split("-")[0], "-dylib", "-fatal_warnings"]
    linker += ["-platform_version", name, version, version, "-dead_strip"]
    linker += ["-undefined", "dynamic_lookup"]
    model = compile_for(triple, "--cpu=portable")
    library = tmp_path / "model.dylib"
    tool(*linker, model, "-o", library)

    assert symbols(library, "T") == {f"_{name}" for name in PUBLIC}
    assert symbols(model, "U") <= {"_memcpy", "_memset", "_bzero"}
    headers = tool("llvm-otool", "-l", model)
    assert f"minos {version}" in headers
    assert re.search(r"sectname __weights\s+segname __TEXT", headers)
    check_weights(library)
    entries = tool("llvm-objdump", "--unwind-info", model)
    unwound = set(re.findall(r"start:\s+0x(\w+)", entries))
    listing = tool("llvm-nm", model)
    starts = re.findall(r"^0*(\w+) [tT] _model", listing, re.M)
    assert len(starts) > len(PUBLIC) and unwound == set(starts)

    # The segment starts the file, so addresses are offsets.
    address = re.search(r"(\w+) . _model.weights", tool("llvm-nm", library))[1]
    assert int(address, 16) == library.read_bytes().index(TABLE.tobytes())
    relocations = tool("llvm-objdump", "-r", model)
    assert "_model.weights" in relocations and "__weights" not in relocations


@pytest.mark.parametrize("language", ["c", "c++"])
def test_headers_under_apples_clang(tmp_path, compile_for, language):
    """With this machine's C library standing in for Apple's."""
    compile_for("arm64-apple-macos11")
    (tmp_path / "use.c").write_text("""
        #include "gcomp_pool.h"
        #include "model.h"
        int main(void) { return model_supported() && gcomp_pool_create(2); }
    """)
    machine = execute("cc", "-dumpmachine").stdout.strip()
    flags = [f"--target={machine.split('-')[0]}-apple-macos11", "-U__nonnull", *STRICT]
    flags += ["-isystem", "/usr/include", "-isystem", f"/usr/include/{machine}"]
    flags += ["-I", INCLUDE_DIR, "-x", language]
    execute("clang-22", *flags, "-c", "use.c", cwd=tmp_path)
    assert {"_getpid", "_model_supported"} <= symbols(tmp_path / "use.o", "U")


@pytest.mark.parametrize(
    "triple",
    ["aarch64-pc-windows-msvc", "aarch64-w64-windows-gnu", "x86_64-pc-windows-msvc"],
)
def test_windows(tmp_path, compile_for, triple):
    model = compile_for(triple, output="model.obj")
    assert symbols(model, "T") == PUBLIC
    assert symbols(model, "U") - {"_fltused"} == {"__chkstk"}

    (tmp_path / "crt.c").write_text("int _fltused; void __chkstk(void) {}")
    execute("clang-22", f"--target={triple}", "-c", "crt.c", "-ocrt.obj", cwd=tmp_path)
    library = tmp_path / "model.dll"
    flags = ["/dll", "/noentry", "/nodefaultlib", "/wx", "/export:model_run"]
    tool("lld-link", *flags, model, tmp_path / "crt.obj", f"/out:{library}")
    check_weights(library)
    assert ".rdata$" not in tool("llvm-objdump", "-h", library)
    # A function that leaves the stack alone needs no entry.
    unwound = tool("llvm-readobj", "--unwind", model)
    for function in ["model_run", "model_call", "model.launch", "model.entry.main"]:
        assert re.search(rf"(Function|StartAddress): {re.escape(function)} ", unwound)


@pytest.mark.parametrize("triple", ["x86_64-pc-windows-msvc", "x86_64-w64-windows-gnu"])
def test_dll_exports_the_interface_alone(tmp_path, compile_for, triple):
    """lld-link, unlike MinGW's linker, exports only what the .def file lists."""
    compiler = tmp_path / "cc"
    compiler.write_text(f"""#!/bin/sh
        for last; do :; done
        exec {TOOLS}/lld-link /dll /noentry /force:unresolved "/out:$3" "$4" "/def:$last"
    """)
    compiler.chmod(0o755)
    environment = {**os.environ, "GCOMP_CC": str(compiler)}
    library = compile_for(triple, output="model.dll", env=environment)
    exports = tool("llvm-readobj", "--coff-exports", library)
    assert set(re.findall(r"Name: (\S+)", exports)) == PUBLIC


@pytest.mark.parametrize(
    "triple",
    ["aarch64-linux-android24", "x86_64-linux-android24", "armv7a-linux-androideabi24"],
)
def test_android(tmp_path, compile_for, triple):
    compiler = tmp_path / f"{triple}-clang"
    linker = f"clang-22 --target={triple} -fuse-ld=lld -nostdlib -Wl,-z,text"
    compiler.write_text(f'#!/bin/sh\nexec {linker} -L{tmp_path} "$@"\n')
    compiler.chmod(0o755)
    (tmp_path / "libm.a").write_text("!<arch>\n")
    environment = {**os.environ, "PATH": f"{tmp_path}:/usr/bin"}
    library = compile_for(triple, "--name=model", output="libmodel.so", env=environment)

    assert symbols(library, "T") == PUBLIC
    check_weights(library)
    headers = tool("llvm-readelf", "-ld", library)
    assert set(re.findall(r"LOAD .* (\w+)$", headers, re.M)) == {"0x4000"}
    assert "soname: [libmodel.so]" in headers
    unwound = tool("llvm-readelf", "--unwind", library)
    assert len(re.findall(r"\] FDE |FunctionAddress", unwound)) >= len(PUBLIC)
