"""Arrays in single objects: .npy files and zip archives."""

import io
import zipfile

import numpy as np
import pytest

import headrace as hr

VALUES = np.arange(3_000_000, dtype="u2").reshape(3, -1)


def test_a_npy_file_is_written_whole_and_replaces_only_its_like(service):
    bucket = service.new_bucket()
    root, options = f"{service.scheme}://{bucket}", service.options()
    hr.copy(VALUES, f"{root}/d/a.npy", dst_options=options, verify=True)
    assert np.array_equal(np.load(io.BytesIO(service.get(bucket, "d/a.npy"))), VALUES)
    with pytest.raises(FileExistsError, match="Use overwrite"):
        hr.copy(VALUES, f"{root}/d/a.npy", dst_options=options)
    hr.copy(VALUES[:0], f"{root}/d/a.npy", dst_options=options, overwrite=True)
    assert service.sizes(bucket) == {"d/a.npy": 128}

    service.put(bucket, "notes.npy", b"notes")
    for name in ("notes.npy", "d"):
        with pytest.raises(FileExistsError, match="left alone"):
            hr.copy(VALUES, f"{root}/{name}", format="npy", dst_options=options, overwrite=True)
    with pytest.raises(PermissionError, match="can only be read"):
        hr.copy(VALUES, f"{root}/d/a.npy", at=(0, 0), dst_options=options)


def test_an_archive_in_a_bucket_that_denies_listing(minio):
    bucket = minio.new_bucket(public=["GetObject"])
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive, archive.open("x.npy", "w") as entry:
        np.save(entry, VALUES)
    anyone = {"endpoint": minio.url, "anon": True}
    for name in ("a.npz", "download"):
        minio.put(bucket, name, data.getvalue())
        assert np.array_equal(hr.open(f"s3://{bucket}/{name}/x", "r", anyone)[...], VALUES)
    with pytest.raises(PermissionError, match="lies inside the file"):
        hr.copy(VALUES, f"s3://{bucket}/a.npz/y", dst_options=minio.options())
