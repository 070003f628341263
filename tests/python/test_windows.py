"""What the package does only on Windows, or what other tests check with signals or /proc."""

import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from children import growth, run_python
from peers import read_tensorstore
from samples import assert_same, noise, ramp

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="runs under `make windows-test`")
MIB = 1 << 20


@pytest.mark.parametrize(
    "spell",
    [Path, str, os.fsencode, Path.as_posix, Path.as_uri, lambda path: rf"\\?\{path}"],
    ids=["WindowsPath", "backslashes", "bytes", "slashes", "URL", "verbatim"],
)
def test_every_spelling_of_a_path_names_the_same_array(tmp_path, spell):
    path, values = tmp_path / "größe 細胞" / "a.zarr", noise((4, 6), "u2")
    hr.copy(values, spell(path))
    assert_same(read_tensorstore(path), values)
    assert_same(hr.open(spell(path))[...], values)
    with pytest.raises(hr.InvalidArgumentError):
        hr.copy(spell(path), path.with_name("A.ZARR"), overwrite=True)


def test_a_backslash_leads_into_a_group_a_zip_and_an_hdf5_file(tmp_path):
    import h5py

    values = noise((4, 6), "u2")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["inner/x"] = values
    hr.copy(tmp_path / "a.h5", tmp_path / "a.zarr")
    hr.copy(tmp_path / "a.zarr", tmp_path / "a.zip")
    for name in ("a.h5", "a.zarr", "a.zip"):
        assert_same(hr.open(rf"{tmp_path}\{name}\inner\x")[...], values)


def test_the_home_folder_is_the_users_profile(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    hr.copy(noise((4, 6), "u2"), r"~\a.zarr")
    assert_same(read_tensorstore(tmp_path / "a.zarr"), noise((4, 6), "u2"))


def test_variables_set_through_os_environ_reach_the_library(tmp_path, minio, monkeypatch):
    """Python and the extension have different C runtimes, each with a copy of the environment."""
    bucket, options = minio.new_bucket(), minio.options()
    monkeypatch.setenv("AWS_ENDPOINT_URL", options["endpoint"])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", options["access_key_id"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", options["secret_access_key"])
    hr.copy(noise((40, 60), "u2"), f"s3://{bucket}/a", chunks=(10, 60))
    assert_same(
        read_tensorstore(minio.download_folder(bucket, "a", tmp_path)), noise((40, 60), "u2")
    )


def test_ctrl_c_ends_the_wait_of_a_stream_and_no_frame_is_lost(tmp_path, minio, serve):
    gate, reached = threading.Event(), threading.Event()

    def hang(request):
        if request.method == "PUT" and "/c/" in request.path and not reached.is_set():
            reached.set()
            gate.wait()
        return minio.backend(request)

    def interrupt():
        reached.wait()
        signal.raise_signal(signal.SIGINT)

    bucket, values = minio.new_bucket(), noise((3, 8, 8), "u2")
    options = {"chunks": (4, 8, 8), "storage_options": minio.options(serve(hang).url)}
    with hr.stream(f"s3://{bucket}/a", (8, 8), values.dtype, **options) as stream:
        stream.append(values)
        threading.Thread(target=interrupt, daemon=True).start()
        try:
            with pytest.raises(KeyboardInterrupt):
                stream.flush()
        finally:
            gate.set()
    assert_same(read_tensorstore(minio.download_folder(bucket, "a", tmp_path)), values)


def test_a_stream_keeps_to_its_limit(path):
    call = (
        "s = hr.stream(sys.argv[1], frame.shape, 'u2', chunks=(8, 128, 128), memory='32MiB',"
        " shards=(1024, 512, 512), codec='none'); [s.append(frame) for _ in range(400)]; s.close()"
    )
    # The margin is for the library's code, and is far below the 200 MiB of frames.
    assert growth("frame = np.ones((512, 512), 'u2')", call, path) < 64 * MIB
    assert hr.open(path)[:, 0, 0].tolist() == [1] * 400


def test_python_exits_while_threads_are_in_each_library(tmp_path, web):
    """Windows ends the other threads first, and then runs the extension's destructors."""
    import h5py

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=ramp((64, 64), "u2"), chunks=(8, 8))
    code = """
        import threading
        def read(url, begun):
            while True:
                hr.open(url)[...]
                begun.set()
        for url in sys.argv[1:]:
            begun = threading.Event()
            threading.Thread(target=read, args=(url, begun), daemon=True).start()
            begun.wait()
        print(np.sum(hr.open(sys.argv[1])[...]))
    """
    for _ in range(5):
        output = run_python(code, tmp_path / "a.h5/x", f"{web.url}/a.h5/x")
        assert int(output) == np.sum(ramp((64, 64), "u2"))
