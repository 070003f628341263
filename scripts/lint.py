#!/usr/bin/env python3
"""Runs clang-format, clang-tidy, ruff and mypy on the named files, or on all code.

clang-tidy needs a configured build folder, and checks the translation units of that build. It skips
one that passed before, unless our code in it, its flags or the checks have changed.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CODE_FOLDERS = ("bench", "examples", "include", "python", "scripts", "src", "tests")
INCLUDE_FOLDERS = ("include", "src", "tests", "python")
INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
# They need windows.h, so clang-tidy can read them only with the cross-build's folder.
WINDOWS_FOLDERS = [ROOT / name / "windows" for name in ("src/base/os", "src/store/net", "tests")]
PRECOMPILED = re.compile(r" -include \S*cmake_pch\.hxx")
FOR_THE_ASSEMBLER = re.compile(r" -Wa,\S+")


def passes(command: Sequence[str | Path]) -> bool:
    """Runs a tool, and shows its output only if it fails."""
    result = subprocess.run(
        command,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


@cache
def direct_includes(file: Path) -> frozenset[Path]:
    folders = (file.parent, *(ROOT / name for name in INCLUDE_FOLDERS))
    names = [name.decode() for name in INCLUDE.findall(file.read_bytes())]
    paths = (folder / name for folder in folders for name in names)
    return frozenset(path.resolve() for path in paths if path.is_file())


def with_includes(source: Path) -> set[Path]:
    found, pending = set(), [source]
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += direct_includes(file)
    return found


class Tidy:
    """clang-tidy, with a memory of what passed."""

    def __init__(self, build: Path) -> None:
        database = build / "compile_commands.json"
        if not database.is_file():
            sys.exit(f"lint: {database} is missing. Run `make configure`, or pass --build.")
        entries = json.loads(database.read_text())
        # clang cannot read GCC's precompiled header, and without it a missing include shows.
        for entry in entries:
            entry["command"] = FOR_THE_ASSEMBLER.sub("", PRECOMPILED.sub("", entry["command"]))
        self.commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
        self.passed = build / "tidy-passed"
        self.passed.mkdir(exist_ok=True)
        (self.passed / database.name).write_text(json.dumps(entries))
        ours = "|".join(CODE_FOLDERS)
        compiler = Path(shlex.split(entries[0]["command"])[0])
        self.for_windows = "mingw" in compiler.name
        self.program = [
            *("clang-tidy", "--quiet", f"-p={self.passed}"),
            f"--header-filter=^{re.escape(str(ROOT))}/({ours})/",
            # Warnings are the business of the compiler that builds the code.
            "--extra-arg=-w",
            "--extra-arg=--target=x86_64-w64-mingw32"
            if self.for_windows
            # conda's compiler searches its own environment without being told to.
            else f"--extra-arg=-idirafter{compiler.parent.parent / 'include'}",
        ]
        version = subprocess.check_output(["clang-tidy", "--version"])
        self.settings = version + repr(self.program).encode() + (ROOT / ".clang-tidy").read_bytes()

    def sources_for(self, files: Sequence[Path]) -> list[Path]:
        """Translation units that between them include all of `files`."""
        units = {unit: with_includes(unit) for unit in self.commands}
        sources: list[Path] = []
        for file in sorted(files, key=lambda file: file.suffix == ".h"):
            if not any(file in units.get(source, ()) for source in sources):
                holders = (unit for unit, included in units.items() if file in included)
                sources.append(file if file in units else next(holders, file))
        # The largest go first, so that no core idles at the end.
        return sorted(sources, key=lambda source: -len(units.get(source, ())))

    def check(self, source: Path) -> bool:
        if source not in self.commands:
            print(f"lint: {source} is in no target of this build folder", flush=True)
            return False
        digest = hashlib.sha256(self.settings + self.commands[source].encode())
        for file in sorted(with_includes(source)):
            digest.update(file.read_bytes())
        stamp = self.passed / digest.hexdigest()
        if not stamp.exists() and passes([*self.program, source]):
            stamp.touch()
        return stamp.exists()


def find_files(paths: Sequence[Path]) -> list[Path]:
    for path in paths:
        if not path.exists():
            sys.exit(f"lint: {path} does not exist")
    found = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return sorted({file.resolve() for file in found})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders")
    parser.add_argument("--build", type=Path, default=ROOT / "build/dev", metavar="DIR")
    parser.add_argument("--jobs", "-j", type=int, default=os.cpu_count())
    parser.add_argument("--no-tidy", action="store_true", help="leave out the slow one")
    args = parser.parse_args()

    files = find_files(args.paths or [ROOT / name for name in CODE_FOLDERS])
    cpp = [file for file in files if file.suffix in (".c", ".cc", ".h")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]

    results = {}
    if cpp:
        results["clang-format"] = passes(["clang-format", "--dry-run", "--Werror", *cpp])
    if python:
        results["ruff format"] = passes(["ruff", "format", "--diff", *python])
        results["ruff check"] = passes(["ruff", "check", *python])
    if typed:
        results["mypy"] = passes(["mypy", "--strict", *typed])
    if cpp and not args.no_tidy:
        tidy = Tidy(args.build.resolve())
        readable = [file for file in cpp if tidy.for_windows or file.parent not in WINDOWS_FOLDERS]
        with ThreadPoolExecutor(args.jobs) as pool:
            verdicts = list(pool.map(tidy.check, tidy.sources_for(readable)))
        results["clang-tidy"] = all(verdicts)

    for tool, passed in results.items():
        print(f"{tool}: {'passed' if passed else 'FAILED'}")
    sys.exit(0 if all(results.values()) else 1)


if __name__ == "__main__":
    main()
