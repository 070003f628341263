"""Each place that Google credentials come from."""

import base64
import itertools
import json
import subprocess
import time
from urllib.parse import parse_qsl

import pytest

import headrace as hr
from cloud_arrays import noise, write_v2
from fault_server import Reply, files


@pytest.fixture
def storage(serve, tmp_path, monkeypatch, tls, certificate):
    """A server that takes any token, except those in `revoked`."""
    write_v2(tmp_path / "storage/v1/b/bucket/o/a", noise(4), (4,))
    objects = files(tmp_path)
    server = serve(lambda r: Reply(401) if token_of(r) in server.revoked else objects(r), tls=tls)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate / "cert.pem"))
    server.revoked = set()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("APPDATA", str(tmp_path / ".config"))
    monkeypatch.delenv("CLOUDSDK_CONFIG")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    return server


@pytest.fixture
def issuer(serve):
    numbers = itertools.count(1)

    def backend(_):
        answer = {"access_token": f"token-{next(numbers)}", "expires_in": 3599}
        return Reply(200, json.dumps(answer), {"metadata-flavor": "Google"})

    return serve(backend)


def token_of(request):
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def token_used(storage, **options):
    hr.open("gs://bucket/a", storage_options={"endpoint": storage.url, **options})[...]
    return token_of(storage.log[-1])


def write_user_file(home, token_uri):
    path = home / ".config/gcloud/application_default_credentials.json"
    path.parent.mkdir(parents=True)
    fields = {"client_id": "id", "client_secret": "s3cr3t", "refresh_token": "1//refresh"}
    path.write_text(json.dumps({"type": "authorized_user", "token_uri": token_uri, **fields}))
    return fields


def openssl(*arguments):
    return subprocess.run(
        ["openssl", *arguments], capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize("flags", [[], ["-traditional"]], ids=["PKCS 8", "PKCS 1"])
def test_a_service_account_signs_its_assertion(
    storage, issuer, certificate, tmp_path, monkeypatch, flags
):
    account = {
        "type": "service_account",
        "client_email": "robot@example.invalid",
        "private_key": openssl("pkey", "-in", certificate / "key.pem", *flags),
        "private_key_id": "7",
        "token_uri": issuer.url + "/token",
    }
    (tmp_path / "key.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    assert token_used(storage) == token_used(storage) == "token-1"

    form = dict(parse_qsl(issuer.log[0].body.decode()))
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    header, claims, signature = (
        base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split(".")
    )
    assert json.loads(header) == {"alg": "RS256", "typ": "JWT", "kid": "7"}
    claims = json.loads(claims)
    assert (claims["iss"], claims["aud"]) == (account["client_email"], account["token_uri"])
    assert claims["exp"] - claims["iat"] == 3600
    (tmp_path / "signature").write_bytes(signature)
    verify = ["openssl", "dgst", "-sha256", "-prverify", certificate / "key.pem", "-signature"]
    signed = form["assertion"].rpartition(".")[0].encode()
    subprocess.run([*verify, tmp_path / "signature"], input=signed, check=True)


def test_a_service_account_needs_an_rsa_key(storage, issuer, certificate, tmp_path, monkeypatch):
    whole = (certificate / "key.pem").read_text().splitlines(keepends=True)
    elliptic = openssl("genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    for key in ("a word", "".join(whole[:5] + whole[-1:]), elliptic):
        account = {"type": "service_account", "client_email": "robot@example.invalid"}
        account |= {"private_key": key, "token_uri": issuer.url + "/token"}
        (tmp_path / "key.json").write_text(json.dumps(account))
        with pytest.raises(hr.AccessError, match="its private_key is not an RSA key"):
            token_used(storage)
    assert not issuer.log


def test_gclouds_user_file_is_found_and_a_revoked_token_replaced(storage, issuer, tmp_path):
    fields = write_user_file(tmp_path, issuer.url)
    assert token_used(storage) == "token-1"
    assert dict(parse_qsl(issuer.log[0].body.decode())) == {"grant_type": "refresh_token", **fields}
    storage.revoked.add("token-1")
    assert token_used(storage) == "token-2"
    assert token_used(storage, anon=True) == ""
    assert token_used(storage, token="own") == "own"
    assert token_used(storage, credentials=lambda: {"token": "asked"}) == "asked"


def test_an_emulator_gets_no_credentials_that_nobody_named(storage, issuer, tmp_path, monkeypatch):
    write_user_file(tmp_path, issuer.url)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", storage.url)
    assert token_used(storage, endpoint=None) == ""
    assert issuer.log == []


def test_a_token_that_no_option_names_never_travels_over_http(storage, issuer, serve, tmp_path):
    write_user_file(tmp_path, issuer.url)
    plain = serve(files(tmp_path))
    assert token_used(plain) == ""
    assert token_used(plain, token="own") == "own"
    assert token_used(storage) == "token-1"


def test_a_slow_metadata_server_is_waited_for_once_anonymous_access_fails(
    storage, issuer, serve, monkeypatch
):
    slow = serve(lambda request: time.sleep(1.5) or issuer.backend(request))
    monkeypatch.setenv("GCE_METADATA_HOST", slow.url.removeprefix("http://"))
    monkeypatch.delenv("NO_GCE_CHECK")
    storage.revoked.add("")
    assert token_used(storage).startswith("token-")


def test_the_metadata_server_is_asked_past_any_proxy(storage, issuer, monkeypatch):
    monkeypatch.setenv("GCE_METADATA_HOST", issuer.url.removeprefix("http://"))
    monkeypatch.setenv("http_proxy", storage.url)
    assert token_used(storage) == ""
    monkeypatch.delenv("NO_GCE_CHECK")
    assert token_used(storage) == "token-1"
    [request] = issuer.log
    assert request.target == "/computeMetadata/v1/instance/service-accounts/default/token"
    assert request.headers["metadata-flavor"] == "Google"


def test_a_refused_grant_says_why_and_hides_the_secrets(storage, serve, tmp_path):
    def refuse(request):
        error = {"error": "invalid_grant", "error_description": request.body.decode()}
        return Reply(400, json.dumps(error))

    write_user_file(tmp_path, serve(refuse).url)
    with pytest.raises(PermissionError, match="invalid_grant") as caught:
        token_used(storage)
    assert "client_secret=[hidden]&refresh_token=[hidden]" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "does not exist"),
        ('{"private_key": "s3cr3t', "not a JSON object"),
        ('{"type": "external_account"}', "'external_account' are not supported"),
        ('{"type": "authorized_user", "client_secret": "s3cr3t"}', "file has no '"),
        ('{"type": "service_account", "client_email": "a", "private_key": "s3cr3t"}', "RSA key"),
    ],
)
def test_a_broken_file_is_an_error_that_quotes_none_of_it(storage, tmp_path, text, words):
    if text:
        (tmp_path / "key.json").write_text(text)
    with pytest.raises(hr.Error, match=words) as caught:
        token_used(storage, credentials_file=tmp_path / "key.json")
    assert "s3cr3t" not in str(caught.value)
    assert storage.log == []
