"""Storage options may be spelled as s3fs, gcsfs and fsspec's HTTP do."""

import pickle

import pytest

import headrace as hr
from cloud_services import ACCESS_KEY, SECRET_KEY
from fault_server import forward_to
from samples import assert_same, ramp, stored

VALUES = ramp((4, 4), "u2")


def test_s3fs_spellings(minio, serve, xr):
    url = f"s3://{minio.new_bucket(public=['GetObject'])}/a"
    stored(url, VALUES, storage_options=minio.options())
    server = serve(forward_to(minio.url))
    keys = {"key": ACCESS_KEY, "secret": SECRET_KEY}
    client = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    for options, signed in [
        ({**keys, "token": None, "anon": False, "endpoint_url": server.url}, True),
        ({"client_kwargs": {**client, "endpoint_url": server.url, "verify": True}}, True),
        ({"anon": True, "client_kwargs": {"endpoint_url": server.url}, "use_ssl": False}, False),
    ]:
        options |= {
            "config_kwargs": {"s3": {"addressing_style": "path"}, "max_pool_connections": 50},
            "default_fill_cache": False,
        }
        server.log.clear()
        array = pickle.loads(pickle.dumps(hr.open(url, storage_options=options)))
        assert_same(array[...], VALUES)
        assert_same(xr.load_dataarray(url, engine="headrace", storage_options=options).data, VALUES)
        assert {"authorization" in request.headers for request in server.log} == {signed}


def test_gcsfs_spellings(gcs, serve):
    path = f"{gcs.new_bucket()}/a"
    stored(f"gs://{path}", VALUES, storage_options=gcs.options())
    server = serve(forward_to(gcs.url))
    usual = {"endpoint_url": server.url, "project": "lab", "access": "read_only"}
    assert_same(hr.open(f"gcs://{path}", "r", {**usual, "token": "anon"})[...], VALUES)
    assert not any("authorization" in r.headers or "lab" in r.target for r in server.log)
    server.log.clear()
    hr.open(f"gs://{path}", "r", {**usual, "token": "t0ken", "requester_pays": True})
    assert {request.headers["authorization"] for request in server.log} == {"Bearer t0ken"}
    assert all("userProject=lab" in request.target for request in server.log)


def test_a_bearer_token_may_be_a_header(web, path):
    stored(path, VALUES)
    options = {"client_kwargs": {"headers": {"Authorization": "Bearer t0ken"}, "trust_env": True}}
    hr.open(f"{web.url}/a.zarr", storage_options=options)
    assert {request.headers["authorization"] for request in web.log} == {"Bearer t0ken"}


@pytest.mark.parametrize(
    ("url", "options", "words"),
    [
        ("s3://b/a", {"key": "a", "access_key_id": "b"}, "given twice"),
        ("s3://b/a", {"client_kwargs": {"verify": False}}, "always verified"),
        ("s3://b/a", {"client_kwargs": "x"}, "must be a dict"),
        ("s3://b/a", {"client_kwargs": {"colour": "red"}}, "no storage option 'colour'"),
        ("gs://b/a", {"token": {"private_key": "s3cret"}}, "give a callable"),
        ("gs://b/a", {"token": "browser"}, "give a callable"),
        ("gs://b/a", {"requester_pays": True}, "needs the option 'project'"),
        ("http://127.0.0.1:9/a", {"headers": {"Cookie": "s3cret\r\nHost: x"}}, "header.[Cc]ookie"),
    ],
)
def test_what_cannot_be_honoured_is_refused(url, options, words):
    with pytest.raises(hr.Error, match=words) as caught:
        hr.open(url, storage_options=options)
    assert "s3cret" not in str(caught.value)
