"""The targets that tests compile for, and how a program for each is built and run."""

import fcntl
import functools
import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

SYSTEMS = Path(__file__).with_name("systems")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gcomp"
# Without these three libraries Wine asks for no download and writes no menus.
WINE_ENVIRONMENT = [
    "env",
    f"WINEPREFIX={CACHE / 'wine'}",
    "WINEDEBUG=-all",
    "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=",
]

# MinGW has MSVC's stack probe under another name.
PROBE = ["-Wl,--defsym=__chkstk=___chkstk_ms"]


class Target(NamedTuple):
    architecture: str
    # For gcomp.
    flags: list
    # Compiles and links C. `support` is what a program needs besides its own files.
    compiler: list
    support: tuple = ()
    # Goes before a program and its arguments.
    emulator: tuple = ()
    # The programs that all this takes.
    tools: tuple = ()
    ending: str = ""

    def prepare(self):
        """Skips the test if this machine cannot run the target."""
        for tool in self.tools:
            if not shutil.which(tool):
                pytest.skip(f"needs {tool}")
        if "wine" in self.tools:
            start_wine()

    def command(self, program):
        """Runs what the compiler wrote for `-o program`."""
        return [*self.emulator, program.with_name(program.name + self.ending)]


@functools.cache
def start_wine():
    """Its server would otherwise start with a test, and hold that test's pipes open.
    It ends by itself after a minute without a program."""
    (CACHE / "wine").mkdir(parents=True, exist_ok=True)
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    with (CACHE / "wine.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([*WINE_ENVIRONMENT, "wineserver", "-p60"], check=False, **quiet)
        subprocess.run([*WINE_ENVIRONMENT, "wine", "cmd", "/c"], check=True, **quiet)


def linux(architecture, *flags, abi="gnu"):
    if architecture == platform.machine():
        return Target(architecture, list(flags), ["cc", "-pthread"])
    tools = (f"{architecture}-linux-{abi}-gcc", f"qemu-{architecture}")
    compiler = [tools[0], "-static", "-pthread"]
    return Target(architecture, list(flags), compiler, (), tools[1:], tools)


def windows(triple, *flags):
    tools = ("x86_64-w64-mingw32-gcc", "wine")
    return Target(
        "x86_64",
        ["--target", triple, *flags],
        [tools[0], "-static", "-pthread", "-I", SYSTEMS / "windows"],
        (SYSTEMS / "windows" / "streams.c", *(PROBE if "msvc" in triple else [])),
        (*WINE_ENVIRONMENT, "wine"),
        tools,
        ".exe",
    )


def board(name, memory, triple, *flags, core):
    """One of qemu's boards, which has 16 MiB at the address `memory`."""
    tools = ("arm-none-eabi-gcc", "qemu-system-arm")
    abi = "hard" if triple.endswith("hf") else "soft"
    compiler = [tools[0], f"-mcpu={core}", f"-mfloat-abi={abi}", f"-DMEMORY={memory}"]
    compiler += ["-I", SYSTEMS / "board", "--specs=rdimon.specs", "-nostartfiles"]
    compiler += [f"-Wl,-Ttext-segment={memory},--section-start=.vectors=0,-e,reset"]
    qemu = f"{tools[1]} -M {name} -display none -monitor none -serial none -nic none"
    script = f'exec {qemu} -semihosting -kernel "$0" -append "$*"'
    flags = ["--target", triple, *flags]
    start = SYSTEMS / "board" / "start.c"
    return Target("arm", flags, compiler, (start,), ("sh", "-c", script), tools)


X86 = ["--target", "x86_64-linux-gnu", "--cpu"]
# Most tests of code run on each of these.
TARGETS = {
    "native": linux(platform.machine()),
    "x86-64": linux("x86_64", *X86, "x86-64"),
    "x86-64-v3": linux("x86_64", *X86, "x86-64-v3"),
    "aarch64": linux("aarch64", "--target", "aarch64-linux-gnu"),
}
M4 = ["mps2-an386", "0x21000000"]
# Those for test_platforms.py.
PLATFORMS = {
    "msvc": windows("x86_64-pc-windows-msvc", "--cpu", "portable"),
    "mingw": windows("x86_64-w64-windows-gnu", "--cpu", "native"),
    "armv7": linux("arm", "--target", "armv7a-linux-gnueabihf", abi="gnueabihf"),
    "cortex-m4": board(*M4, "thumbv7em-none-eabihf", "-Os", core="cortex-m4"),
    "cortex-m4-soft": board(*M4, "thumbv7em-none-eabi", core="cortex-m4"),
    "cortex-m7": board(
        "mps2-an500",
        "0x60000000",
        "arm-none-eabihf",
        "--cpu=cortex-m7",
        core="cortex-m7",
    ),
    "cortex-m55": board(
        "mps3-an547", "0x60000000", "thumbv8.1m.main-none-eabihf", core="cortex-m55"
    ),
}
EVERY_TARGET = TARGETS | PLATFORMS
