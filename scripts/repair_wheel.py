"""Adds to wheels the libraries that they need, with their licences.

    repair_wheel.py PLATFORM FOLDER WHEEL...

It runs in the conda environment that the wheels were built in.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PREFIX = Path(sys.prefix)
RECORDS = [json.loads(file.read_text()) for file in PREFIX.glob("conda-meta/*.json")]
PACKAGES = {record["name"]: record for record in RECORDS}
OWNERS: dict[str, str] = {file: record["name"] for record in RECORDS for file in record["files"]}
OWNERS["lib/libgcc_hwy.so.1"] = "libgcc"  # wheel.sh made this copy.
LIBSTDCXX = "libstdcxx-devel_linux-64"
# No library in the wheel leads to these.
COMPILED_IN = ("cli11", "fmt", LIBSTDCXX, "nanobind", "nlohmann_json")
# auditwheel moves the command beside its libraries. Its own launcher looks only in Python's
# site-packages, and so fails after `pip install --user` or `--prefix`.
LAUNCHER = """#!python
import os
import sys
from importlib.util import find_spec

package = os.path.dirname(find_spec("headrace").origin)
os.execv(package + ".scripts/headrace", sys.argv)
"""


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def package_of(library: Path) -> str:
    """auditwheel has put a hash into the library's name."""
    return OWNERS["lib/" + re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name, count=1)]


def licences_of(package: str) -> Path:
    """They are in conda's package cache, not in the environment."""
    folder = Path(PACKAGES[package]["link"]["source"], "info/licenses")
    if not folder.is_dir():
        sys.exit(f"{folder} is missing. Remove {PREFIX.parent}, and run this again.")
    return folder


def add_licences(root: Path) -> None:
    (record,) = root.glob("*.dist-info")
    folder = record / "licenses/bundled"
    packages = sorted({*map(package_of, (root / "headrace.libs").iterdir()), *COMPILED_IN})
    for package in packages:
        if package in ("libgcc", LIBSTDCXX):
            # GCC's packages have the text of its runtime exception, but not that of the GPL.
            shutil.copytree(PREFIX / "share/licenses/libstdc++", folder / package)
            shutil.copy(licences_of("patchelf") / "COPYING", folder / package)
        else:
            shutil.copytree(licences_of(package), folder / package)
    # Its package has only a README. The licence is at the end of the header.
    shutil.copy(PREFIX / "include/pugixml.hpp", folder / "pugixml")
    builds = "".join("{name}={version}={build}\n".format(**PACKAGES[name]) for name in packages)
    (folder / "SOURCES.txt").write_text(
        f"These are conda-forge's packages. The info/recipe/ of each names its source.\n\n{builds}"
    )


def erase_prefix(root: Path) -> None:
    """OpenSSL, Kerberos and HDF5 look for settings and plug-ins where they were installed. On
    another machine anyone might own that path, so it gives way to one that nobody can create."""
    prefix = os.fsencode(PREFIX)
    nowhere = b"/proc/none".ljust(len(prefix), b"/")
    for file in root.rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes().replace(prefix, nowhere))


def repair(wheel: str, platform: str, destination: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The wheel is packed again below, so this pass need not compress it.
        options = ("--plat", platform, "--only-plat", "--zip-compression-level", "0")
        run("auditwheel", "repair", *options, "--wheel-dir", folder, wheel)
        run("wheel", "unpack", "--dest", f"{folder}/open", *Path(folder).glob("*.whl"))
        (root,) = Path(folder, "open").iterdir()
        (launcher,) = root.glob("*.data/scripts/headrace")
        launcher.write_text(LAUNCHER)
        erase_prefix(root)
        add_licences(root)
        print(run("wheel", "pack", "--dest-dir", destination, root), end="")


if __name__ == "__main__":
    platform, destination, *wheels = sys.argv[1:]
    Path(destination).mkdir(exist_ok=True)
    for wheel in wheels:
        repair(wheel, platform, destination)
