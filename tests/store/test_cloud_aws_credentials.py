"""Each place that AWS credentials come from. An independent signer checks the signatures."""

import itertools
import json
import sys
import time
from urllib.parse import parse_qsl

import pytest

import headrace as hr
from cloud_arrays import noise, write_v2
from cloud_services import signer_of
from fault_server import Reply, files


def secret_for(key):
    return f"secret/of+{key}"


def keys(key):
    return f"aws_access_key_id = {key}\naws_secret_access_key = {secret_for(key)}\n"


def issued(key, token_name="Token"):
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600))
    values = {"AccessKeyId": key, "SecretAccessKey": secret_for(key), "Expiration": expiry}
    return {**values, token_name: f"token-of-{key}"}


@pytest.fixture
def s3(serve, tmp_path, monkeypatch):
    """A server that takes any right signature, except those of the keys in `expired`."""
    write_v2(tmp_path / "bucket/a", noise(4), (4,))
    objects = files(tmp_path)

    def backend(request):
        signer = signer_of(request, secret_for)
        if "authorization" in request.headers and not signer:
            return Reply(403, "<Error><Code>SignatureDoesNotMatch</Code></Error>")
        if signer and signer[0] in server.expired:
            return Reply(400, "<Error><Code>ExpiredToken</Code></Error>")
        return objects(request)

    server = serve(backend)
    server.expired = set()
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.url)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("AWS_CONFIG_FILE")
    monkeypatch.delenv("AWS_SHARED_CREDENTIALS_FILE")
    (tmp_path / ".aws").mkdir()
    return server


def last_signer(s3):
    """The key, the region and the session token of the last request."""
    request = s3.log[-1]
    signer = signer_of(request, secret_for)
    return signer and (*signer, request.headers.get("x-amz-security-token"))


def who_reads(s3, **options):
    hr.open("s3://bucket/a", storage_options=options)[...]
    return last_signer(s3)


@pytest.fixture
def sts(serve, monkeypatch):
    def backend(request):
        form = dict(parse_qsl(request.body.decode()))
        server.calls.append((form, signer_of(request, secret_for)))
        fields = "".join(f"<{k}>{v}</{k}>" for k, v in issued("ROLE", "SessionToken").items())
        action = form["Action"]
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        return Reply(200, f"<{action}Response>{result}</{action}Response>")

    server = serve(backend)
    server.calls = []
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", server.url)
    return server


def test_without_any_credentials_requests_are_anonymous(s3):
    assert who_reads(s3) is None


def test_options_beat_the_environment_which_beats_the_default_profile(s3, tmp_path, monkeypatch):
    (tmp_path / ".aws/credentials").write_text(f"[default]\n{keys('FILE')}[lab]\n{keys('LAB')}")
    (tmp_path / ".aws/config").write_text("# Note\n[profile lab]\nregion=eu-north-1\n")
    assert who_reads(s3) == ("FILE", "us-east-1", None)
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert who_reads(s3) == ("LAB", "eu-north-1", None)

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ENV")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret_for("ENV"))
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session")
    monkeypatch.setenv("AWS_REGION", "ap-south-1")
    assert who_reads(s3) == ("ENV", "ap-south-1", "session")
    assert who_reads(s3, profile="default", region="auto") == ("FILE", "auto", None)
    assert who_reads(s3, access_key_id="OWN", secret_access_key=secret_for("OWN"))[0] == "OWN"
    assert who_reads(s3, anon=True) is None


def test_a_profile_can_name_the_endpoint(s3, tmp_path, monkeypatch):
    # Were the profile's endpoint missed, the request would end at this proxy, and not at AWS.
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    (tmp_path / ".aws/config").write_text(
        f"[default]\nendpoint_url = {s3.url}\n{keys('A')}"
        f"[profile nested]\nservices = own\n{keys('B')}"
        f"[services own]\ns3 =\n  endpoint_url = {s3.url}\n"
    )
    assert who_reads(s3)[0] == "A"
    assert who_reads(s3, profile="nested")[0] == "B"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("[profile other]", "profile 'lab' is in neither"),
        ("[profile lab]\nsso_session = x", "export-credentials"),
        ("[profile lab]\nrole_arn = x\nsource_profile = lab", "no source_profile"),
        ("[profile lab]\naws_access_key_id = x", "no secret"),
        (f"[profile lab]\ncredential_process = {sys.executable} -c exit(1)", "ended with status 1"),
        (
            f"[profile lab]\ncredential_process = {sys.executable} -c print({{}})",
            "no valid AccessKeyId",
        ),
        ("[profile lab]\ncredential_process = /no/such/program", "cannot run"),
    ],
)
def test_a_broken_profile_is_an_error_and_not_anonymous_access(s3, tmp_path, lines, words):
    (tmp_path / ".aws/config").write_text(lines)
    with pytest.raises(hr.Error, match=words):
        who_reads(s3, profile="lab")
    assert s3.log == []


def test_credential_process_runs_without_a_shell(s3, tmp_path):
    script = tmp_path / "my script.py"
    output = json.dumps({"Version": 1, **issued("PROCESS", "SessionToken")})
    script.write_text(
        f"import sys\nassert sys.argv[1:] == ['$HOME', ';', 'a b']\nprint({output!r})"
    )
    quoted = '"a b"' if sys.platform == "win32" else "'a b'"
    (tmp_path / ".aws/config").write_text(
        f'[default]\ncredential_process = {sys.executable} "{script}" $HOME ; {quoted}\n'
    )
    assert who_reads(s3) == ("PROCESS", "us-east-1", "token-of-PROCESS")


def test_web_identity_is_exchanged_once_for_all_arrays(s3, sts, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("web+token\n")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/r")
    assert who_reads(s3) == who_reads(s3) == ("ROLE", "us-east-1", "token-of-ROLE")
    [(form, signer)] = sts.calls
    assert (form["WebIdentityToken"], form["RoleArn"]) == ("web+token", "arn:aws:iam::1:role/r")
    assert signer is None


def test_a_profile_assumes_its_role_with_its_source_profile(s3, sts, tmp_path):
    (tmp_path / ".aws/config").write_text(
        f"[profile base]\n{keys('BASE')}"
        "[default]\nrole_arn = arn:role\nsource_profile = base\nexternal_id = 7\n"
    )
    assert who_reads(s3)[0] == "ROLE"
    [(form, signer)] = sts.calls
    assert (form["Action"], form["ExternalId"]) == ("AssumeRole", "7")
    assert signer == ("BASE", "us-east-1")


def test_container_credentials_are_renewed_when_s3_calls_them_expired(
    s3, serve, tmp_path, monkeypatch
):
    numbers = itertools.count(1)
    agent = serve(lambda _: Reply(200, json.dumps(issued(f"TASK{next(numbers)}"))))
    (tmp_path / "token").write_text("pod-token")
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{agent.url}/v1/credentials")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(tmp_path / "token"))
    array = hr.open("s3://bucket/a")
    assert last_signer(s3)[0] == "TASK1"
    s3.expired.add("TASK1")
    array[...]
    assert last_signer(s3) == ("TASK2", "us-east-1", "token-of-TASK2")
    assert [request.headers["authorization"] for request in agent.log] == ["pod-token"] * 2


@pytest.mark.parametrize("sessions", [True, False], ids=["v2", "v1"])
def test_an_instance_role_is_fetched_past_any_proxy(s3, serve, monkeypatch, sessions):
    def backend(request):
        if request.method == "PUT":
            return Reply(200, "session") if sessions else Reply(405)
        if sessions and request.headers.get("x-aws-ec2-metadata-token") != "session":
            return Reply(401)
        role = request.path.removeprefix("/latest/meta-data/iam/security-credentials/")
        return Reply(200, {"": "lab-role", "lab-role": json.dumps(issued("EC2"))}[role])

    metadata = serve(backend)
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.url)
    assert who_reads(s3) is None
    assert metadata.log == []

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    monkeypatch.setenv("http_proxy", s3.url)
    hr.open("s3://bucket/a")
    assert "Credential=EC2/" in s3.log[-1].headers["authorization"]
    assert not s3.requests("/latest/")


def test_a_machine_without_a_metadata_service_is_anonymous(s3, serve, monkeypatch):
    metadata = serve(lambda _: Reply(404))
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    assert who_reads(s3) is who_reads(s3) is None
    assert len(metadata.log) == 2


def test_a_callback_is_asked_again_before_its_credentials_expire(s3):
    lives = iter([("SHORT", 2), ("LONG", 3600)])

    def callback():
        key, life = next(lives)
        expiry = int(time.time()) + life
        return {"access_key_id": key, "secret_access_key": secret_for(key), "expiry": expiry}

    array = hr.open("s3://bucket/a", storage_options={"credentials": callback})
    assert signer_of(s3.log[0], secret_for)[0] == "SHORT"
    time.sleep(1.1)
    for _ in range(2):
        array[...]
        assert last_signer(s3)[0] == "LONG"


def test_a_callback_must_give_the_documented_keys(s3):
    with pytest.raises(ValueError, match=r"gave 'key'\. It must give access_key_id"):
        who_reads(s3, credentials=lambda: {"key": "x"})
