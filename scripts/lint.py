"""Runs clang-format, clang-tidy, ruff and mypy; `./dev lint` calls it.

clang-tidy takes seconds per file, so a clean result is remembered under a hash of
all that it depends on. The hash holds no absolute path, so checkouts share results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
TIDY = "clang-tidy-22"
INCLUDE = re.compile(rb'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def run(*command: str | Path) -> bool:
    """Runs a checker, and shows its output if it fails."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def list_files(names: list[str]) -> list[Path]:
    """The project's files among `names`, which may be folders; all by default."""
    paths = [Path(name).resolve(strict=True) for name in names]
    listing = subprocess.check_output(
        ["git", "ls-files", "-zco", "--exclude-standard", "--", *paths], cwd=ROOT
    )
    files = {ROOT / os.fsdecode(name) for name in listing.split(b"\0")}
    return sorted(file for file in files if file.is_file())


@functools.cache
def find_includes(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    """The files of the project and its build tree that `file` includes."""
    found = []
    for name in INCLUDE.findall(file.read_bytes()):
        candidates = (folder / name.decode() for folder in (file.parent, *folders))
        found += [path.resolve() for path in candidates if path.is_file()][:1]
    return found


def hash_inputs(source: Path, command: str, tool: bytes) -> str:
    words = [word.removeprefix("-I") for word in shlex.split(command)]
    folders = tuple(
        path for path in map(Path, words) if path.is_relative_to(ROOT) and path.is_dir()
    )
    digest = hashlib.sha256(tool + command.replace(str(ROOT), "").encode())
    files = [source]
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
        files += [path for path in find_includes(file, folders) if path not in files]
    return digest.hexdigest()


def run_tidy(files: list[Path], cache: Path) -> bool:
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    tool = subprocess.check_output([TIDY, "--version"]).split(b"\n")[0]
    tool += (ROOT / ".clang-tidy").read_bytes()
    cache.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        # For a file that this tree does not build, clang-tidy borrows a command.
        command = commands.get(source, shlex.join([str(ROOT / "include")]))
        clean = cache / hash_inputs(source, command, tool)
        if not clean.exists() and run(TIDY, "--quiet", "-p", BUILD, source):
            clean.touch()
        return clean.exists()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, files)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", nargs="*")
    args = parser.parse_args()
    files = list_files(args.files)

    native = [file for file in files if file.suffix in (".c", ".cpp", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.is_relative_to(ROOT / "test")]
    results = []
    if native:
        results.append(run("clang-format-22", "--dry-run", "--Werror", *native))
    if python:
        results.append(run("ruff", "format", "--check", *python))
        results.append(run("ruff", "check", *python))
    # A folder at a time, since scripts in different folders may share a name.
    for folder in sorted({file.parent for file in typed}):
        results.append(run("mypy", *(file for file in typed if file.parent == folder)))
    sources = [file for file in native if file.suffix == ".cpp"]
    results.append(run_tidy(sources, args.cache))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
