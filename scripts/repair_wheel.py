"""Adds the libraries that a wheel needs, with their licences: repair_wheel.py WHEEL FOLDER"""

import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

# These are compiled in, so no library in the wheel leads to them.
HEADER_PACKAGES = ("libcli11-dev", "libfmt-dev", "libhwy-dev", "nlohmann-json3-dev")
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/([\w.+-]*\w)")


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def package_of(library: Path) -> str:
    """auditwheel has put a hash into the library's name."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name, count=1)
    return run("dpkg", "--search", f"*/{name}").partition(":")[0]


def add_licences(root: Path) -> None:
    (record,) = root.glob("*.dist-info")
    folder = record / "licenses/bundled"
    folder.mkdir(parents=True)
    packages = sorted({*map(package_of, (root / "headrace.libs").iterdir()), *HEADER_PACKAGES})
    for package in packages:
        text = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / f"{package}.txt").write_bytes(text)
        for name in COMMON_LICENCE.findall(text.decode(errors="replace")):
            if (common := Path("/usr/share/common-licenses", name)).is_file():
                shutil.copy(common, folder / f"common-{name}.txt")
    (nanobind,) = (file for file in distribution("nanobind").files or () if file.name == "LICENSE")
    (folder / "nanobind.txt").write_text(nanobind.read_text())
    sources = run(
        "dpkg-query", "-Wf", "${Package}: ${source:Package}=${source:Version}\n", *packages
    )
    (folder / "SOURCES.txt").write_text(
        f"The libraries are the distribution's own. `apt-get source` gives each one's:\n\n{sources}"
    )


def main(wheel: str, destination: str) -> None:
    Path(destination).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        run("auditwheel", "repair", "--wheel-dir", folder, wheel)
        run("wheel", "unpack", "--dest", f"{folder}/open", *Path(folder).glob("*.whl"))
        (root,) = Path(folder, "open").iterdir()
        add_licences(root)
        print(run("wheel", "pack", "--dest-dir", destination, root), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
