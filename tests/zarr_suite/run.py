"""Runs zarr-python's tests of arrays, indexing and codecs, and xarray's of Zarr, with our pipeline.

`make zarr-test` runs this. Further arguments go to pytest. zarr-python's wheel lacks its tests, so
they come from the source archive of the installed version.
"""

import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parents[1] / "build/zarr-suite"
ZARR_TESTS = [
    *("test_api.py", "test_array.py", "test_array_stateful.py", "test_buffer.py"),
    *("test_codec_pipeline.py", "test_codecs", "test_decode_limit.py", "test_indexing.py"),
    *("test_properties.py", "test_resize.py", "test_v2.py"),
]
# They are kept apart from the environment, since pytest would load them for every test.
PLUGINS = ["pytest-asyncio", "pytest-benchmark"]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def zarr_source():
    wanted = version("zarr")
    source = FOLDER / f"zarr-{wanted}"
    if not source.exists():
        pip("install", "--upgrade", "--target", FOLDER / "plugins", *PLUGINS)
        pip("download", "--no-deps", "--no-binary", "zarr", "--dest", FOLDER, f"zarr=={wanted}")
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(FOLDER, filter="data")
    return source


def run_pytest(folder, *arguments):
    paths = [os.environ.get("PYTHONPATH", ""), str(HERE), str(FOLDER / "plugins")]
    paths.append(str(HERE.with_name("xarray_suite")))
    environment = {
        "PYTHONPATH": os.pathsep.join(paths),
        "ZARR_CODEC_PIPELINE__PATH": "headrace.zarr.Pipeline",
        "AWS_EC2_METADATA_DISABLED": "true",
        "GCE_METADATA_HOST": "127.0.0.1:1",
    }
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pipeline_plugin", "--numprocesses=2"]
    command += [*arguments, *sys.argv[1:]]
    return subprocess.run(command, cwd=folder, env=os.environ | environment).returncode


if __name__ == "__main__":
    source = zarr_source()
    failed = run_pytest(source, "-rfE", *(f"tests/{name}" for name in ZARR_TESTS))
    modules = ("xarray.tests.backends.test_zarr", "xarray.tests.backends.test_datatree")
    settings = ("-c", os.devnull, "--rootdir=.", "--disable-warnings")
    settings += ("-p", "conftest", "-p", "no:asyncio")  # That conftest runs the coroutines.
    failed |= run_pytest(FOLDER, *settings, "-k", "zarr", "--pyargs", *modules)
    sys.exit(failed)
