"""`headrace resave` from and to buckets."""

import json
from pathlib import Path

import pytest

from cli_arrays import noise
from cli_process import MIB, measured, run
from cloud_services import ACCESS_KEY, SECRET_KEY
from resave_filesets import (
    STATS,
    assert_same_values,
    document,
    files_in,
    layout,
    write_image,
    write_labelled_image,
)

KEY = "zarr/v0.4/study/image.zarr/0"

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """Three levels in planes. One shard of 512^3 values would fill the memory limit by itself."""
    folder = tmp_path_factory.mktemp("resave") / "image.zarr"
    write_image(folder, noise((1, 2, 20, 530, 300)), (1, 1, 1, 1024, 1024), levels=3)
    return folder


@pytest.fixture(scope="module", params=["GetObject,ListBucket", "GetObject"])
def public_bucket(minio, image, request):
    bucket = minio.new_bucket(public=request.param.split(","))
    minio.upload_folder(image, bucket, KEY)
    return bucket


@pytest.mark.parametrize(
    ("shards", "chunks", "more"),
    [("1,1,512,512,512", "1,1,64,64,64", ""), ("1,1,1,512,512", "1,1,1,64,64", "--log debug")],
)
def test_an_image_in_an_anonymous_bucket_converts_in_256_mib(
    minio, image, public_bucket, shards, chunks, more
):
    _, peak = measured(
        f"resave --input-bucket={public_bucket} --input-endpoint={minio.url} --input-anon {KEY} "
        f"out.zarr --output-shards={shards} --output-chunks={chunks} {more}"
    )
    assert peak <= 256 * MIB
    assert_same_values(image, "out.zarr")
    for level in "012":
        assert [",".join(map(str, shape)) for shape in layout(f"out.zarr/{level}")] == [
            chunks,
            shards,
        ]
    record = document("out.zarr/0")["attributes"][STATS]
    assert (record["input"], record["output"]) == (minio.url, "")


def test_details_and_scripts_name_a_bucket_as_the_tool_does(minio, public_bucket):
    source = f"--input-bucket {public_bucket} --input-endpoint {minio.url} --input-anon /{KEY}/"
    run(f"resave {source} d.json --output-write-details")
    assert list(document(".", "d.json")) == [f"{KEY}/{level}" for level in "012"]
    run(f"resave {source} out.zarr --cc0 --output-read-details d.json --output-script")
    script = Path("out.zarr/1/convert.sh").read_text()
    assert script.endswith(f" s3://{public_bucket}/{KEY}/1 out.zarr/1\n")


@pytest.mark.parametrize("form", ["http://user:secret@{}", "http://{}/?token=secret"])
def test_a_secret_in_the_endpoint_is_never_recorded(minio, public_bucket, form):
    endpoint = form.format(minio.url.removeprefix("http://"))
    source = f"--input-bucket {public_bucket} --input-endpoint {endpoint} --input-anon {KEY}"
    message = run(f"resave {source} out.zarr --cc0", 2).stderr
    assert "without a password or a query" in message
    assert "secret" not in message
    assert not Path("out.zarr").exists()


def test_it_writes_to_a_bucket_and_overwrites_only_its_own_prefix(minio, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    write_labelled_image("in.zarr")
    bucket = minio.new_bucket()
    minio.put(bucket, "a b/out.zarr.txt", b"a neighbour")
    command = "resave in.zarr 'a b/out.zarr' --cc0 --output-region=us-east-1 "
    command += f"--output-bucket={bucket} --output-endpoint={minio.url}"
    run(f"{command} --output-shards=1,1,2,32,32")
    assert "--output-overwrite" in run(command, 1).stderr
    run(f"{command} --output-overwrite")

    run("resave in.zarr local.zarr --cc0")
    minio.download_folder(bucket, "a b/out.zarr", Path("fetched.zarr"))
    assert files_in("fetched.zarr") == files_in("local.zarr")
    assert_same_values("in.zarr", "fetched.zarr")
    assert minio.get(bucket, "a b/out.zarr.txt") == b"a neighbour"
    record = json.loads(minio.get(bucket, "a b/out.zarr/0/zarr.json"))["attributes"][STATS]
    assert record["output"] == minio.url
    assert record["written"] == minio.sizes(bucket)["a b/out.zarr/0/c/0/0/0/0/0"]
