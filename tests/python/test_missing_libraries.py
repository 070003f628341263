"""A build that lacks libraries says how to get them."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.posix("runs cmake, and reads the advice for Linux")
def test_the_error_names_all_that_is_missing_in_one_command(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "fmt")]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *hidden]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert "sudo apt-get install libcli11-dev libfmt-dev\n" in result.stderr
    assert "conda install --channel conda-forge cli11 fmt\n" in result.stderr


def test_the_packages_are_those_that_the_set_up_installs():
    table = re.findall(
        r"set\(packages_of_\S+ (\S+) (\S+)\)", (ROOT / "cmake/Missing.cmake").read_text()
    )
    debian = (ROOT / "scripts/debian-packages.txt").read_text().split()
    conda = (ROOT / "environment.yml").read_text().split()
    assert len(table) > 15
    assert [pair for pair in table if pair[0] not in debian or pair[1] not in conda] == []
