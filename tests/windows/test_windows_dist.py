"""What dist/windows/ holds: programs that need only Windows, and a valid wheel."""

import re
import subprocess
import tomllib
from importlib.metadata import PathDistribution

import pytest
from wheel.wheelfile import WheelFile

from under_wine import EXE, ROOT

DIST = EXE.parent
SYSTEM = {"advapi32", "bcrypt", "crypt32", "kernel32", "msvcrt", "shlwapi", "ws2_32"}


def described(binary):
    return subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", binary], text=True)


def needed_by(binary):
    return set(re.findall(r"dll name: (.*)\.dll", described(binary).lower()))


@pytest.fixture
def unpacked(disk):
    """Reading checks each file against RECORD."""
    (file,) = DIST.glob("headrace-*-cp312-abi3-win_amd64.whl")
    with WheelFile(file) as wheel:
        wheel.extractall(disk)
    return disk


def test_the_exe_needs_only_what_windows_has():
    assert "kernel32" in needed_by(EXE) and needed_by(EXE) - SYSTEM == set()


def test_the_dll_needs_only_that_and_exports_only_the_c_interface():
    dll = DIST / "headrace_c.dll"
    assert "kernel32" in needed_by(dll) and needed_by(dll) - SYSTEM == set()
    header = (DIST / "include/headrace/headrace_c.h").read_text()
    declared = set(re.findall(r"^HR_API .*?(hr_\w+)\(", header, re.MULTILINE))
    exported = set(re.findall(r"^\t\[ *\d+\] (\w+)$", described(dll), re.MULTILINE))
    assert "hr_stream_open" in declared and exported == declared


def test_the_extension_needs_only_that_and_the_stable_abi(unpacked):
    assert needed_by(unpacked / "headrace/_native.pyd") - SYSTEM == {"python3"}


def test_the_wheel_has_the_package_the_command_the_metadata_and_the_licences(unpacked):
    def names(folder):
        files = (file for file in folder.rglob("*") if "__pycache__" not in file.parts)
        return {file.relative_to(folder).as_posix() for file in files}

    assert names(unpacked / "headrace") == names(ROOT / "python/headrace") | {"_native.pyd"}
    (command,) = unpacked.glob("*.data/scripts/*")
    assert command.name == EXE.name and command.read_bytes() == EXE.read_bytes()

    (record,) = unpacked.glob("*.dist-info")
    found = PathDistribution(record)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert found.metadata["Summary"] == project["description"]
    assert set(project["dependencies"]) <= set(found.requires)
    points = {point.group: {point.name: point.value} for point in found.entry_points}
    assert points == project["entry-points"]
    assert "Root-Is-Purelib: false" in found.read_text("WHEEL")

    bundled = names(DIST / "licenses") - {"headrace.txt"} | {"nanobind.txt"}
    assert names(record / "licenses/bundled") == bundled
    assert (record / "licenses/LICENSE").read_text() == (ROOT / "LICENSE").read_text()
