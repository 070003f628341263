"""The manual is true: its examples run, its links lead somewhere, and its references are whole.

| block | what is run | where |
|---|---|---|
| pycon | all, as a doctest | one empty folder and one namespace for the page |
| python | all | for each block, a fresh folder with the samples that it names |
| sh, indented, --help | each command that calls headrace | the same |

Buckets and endpoints in an example are replaced by those of the test servers.
"""

import doctest
import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

import headrace as hr
from children import PATIENCE, run_python
from executable import headrace
from manual_samples import CAMERA, REMOTE_SAMPLES, SAMPLES

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]
COMMANDS = ["copy", "pyramid", "verify", "info", "preview", "stream", "resave"]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INDENTED = re.compile(r"(?<=\n\n)(?:    .*\n)+")
CALLS_HEADRACE = re.compile(r"^ *((?:camera \| )?headrace .*)", re.MULTILINE)
REMOTE = re.compile(r"(?:s3|gs|gcs|s3a|https?)://|-bucket\b")


def fenced(page, language):
    return [code for name, code in FENCED.findall(page.read_text()) if name == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def commands_in(block):
    return "\n".join(CALLS_HEADRACE.findall(block.replace("\\\n", "")))


def shell_examples(page):
    blocks = [*fenced(page, "sh"), *map(textwrap.dedent, INDENTED.findall(prose(page)))]
    return [commands for block in blocks if (commands := commands_in(block))]


def each(examples_of):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(examples_of(page), 1)
    ]


def skip_without_optional_packages(code):
    optional = r"\bimport (?:headrace\.)?(xarray|dask|distributed|icechunk|torch)\b"
    for name in re.findall(optional, code):
        pytest.importorskip(name, minversion="2024.10" if name == "xarray" else None)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")

    def made(name):
        if not (folder / name).exists():
            SAMPLES[name](folder / name)
        return folder / name

    return made


@pytest.fixture
def stage(request, sample, tmp_path, monkeypatch):
    """Sets up what an example needs, and returns it as it is to be run."""

    def serve(code):
        minio, gcs = request.getfixturevalue("minio"), request.getfixturevalue("gcs")
        bucket = minio.new_bucket(public=("GetObject", "ListBucket"))
        for key, name in REMOTE_SAMPLES.items():
            minio.upload_folder(sample(name), bucket, key)
        keys = "aws_access_key_id={access_key_id}\naws_secret_access_key={secret_access_key}\n"
        Path("aws").write_text("[lab]\n" + keys.format(**minio.options()))
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
        monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs.url)
        code = re.sub(r"https?://[\w.:@-]+", minio.url, code)
        code = re.sub(r"(s3://|-bucket[= ])[\w.-]+", rf"\g<1>{bucket}", code)
        return re.sub(r"gs://[\w.-]+", f"gs://{gcs.new_bucket()}", code)

    def set_up(code):
        skip_without_optional_packages(code)
        for name in SAMPLES.keys() & re.findall(r"[\w.]+", code):
            (shutil.copytree if sample(name).is_dir() else shutil.copy)(sample(name), name)
        Path("camera").write_text(CAMERA)
        Path("camera").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "0")
        monkeypatch.setenv("HEADRACE_MEMORY", "1GiB")
        return serve(code) if REMOTE.search(code) else code

    monkeypatch.chdir(tmp_path)
    yield set_up
    shutil.rmtree(tmp_path, ignore_errors=True)


def run_shell(commands):
    shell = ["bash", "-euxo", "pipefail", "-c", commands]
    result = subprocess.run(
        shell, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=5 * PATIENCE
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if fenced(page, "pycon")], ids=lambda page: page.name
)
def test_sessions_print_what_they_show(page, in_tmp_path):
    session = "\n".join(fenced(page, "pycon"))
    assert not REMOTE.search(session), "an example with a server belongs in a python block"
    skip_without_optional_packages(session)
    test = doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert result.attempted > 0 and result.failed == 0


@pytest.mark.parametrize("code", each(lambda page: fenced(page, "python")))
def test_python_examples_run(code, stage):
    run_python(stage(code))


@pytest.mark.posix("runs bash")
@pytest.mark.parametrize("commands", each(shell_examples))
def test_commands_run(commands, stage):
    run_shell(stage(commands))


@pytest.mark.posix("runs bash")
@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_that_run(command, stage):
    result = headrace(*command.split(), "--help")
    assert result.stderr == "" and f"Usage: headrace {command}" in result.stdout
    examples = commands_in(result.stdout)
    assert f"headrace {command}" in examples
    run_shell(stage(examples))


def test_every_command_is_in_the_reference():
    assert re.findall(r"^  (\w+)  ", headrace("--help").stdout, re.MULTILINE) == COMMANDS
    assert re.findall(r"\[`headrace (\w+)", prose(ROOT / "docs/command-line.md")) == COMMANDS


@pytest.mark.parametrize("page", ["command-line.md", "resave.md"])
def test_the_reference_has_every_flag_and_no_other(page):
    commands = ["resave"] if page == "resave.md" else ["", *COMMANDS[:-1]]
    helps = "".join(headrace(*command.split(), "--help").stdout for command in commands)
    declared = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", helps, re.MULTILINE))
    named = set(re.findall(r"(?<![\w-])--\w[\w-]*", prose(ROOT / "docs" / page)))
    assert declared - named == set()
    if page == "command-line.md":
        assert named - declared == set()


def test_the_reference_has_every_public_name():
    text = prose(ROOT / "docs/python.md")
    members = [name for kind in (hr.Array, hr.Group) for name in vars(kind) if name[0] != "_"]
    names = [*hr.__all__, *members, *hr._copy_options.CopyOptions.__annotations__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []


def test_the_package_shows_only_its_public_names():
    assert {name for name in vars(hr) if name[0] != "_"} - {*hr.__all__} <= {
        "errors",
        "torch",
        "zarr",
    }


def test_the_reference_has_every_public_header_and_no_other():
    named = re.findall(r"^\| `(\w+\.h)`", prose(ROOT / "docs/cpp.md"), re.MULTILINE)
    assert {"headrace.h", *named} == {file.name for file in ROOT.glob("include/headrace/*.h")}


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[\w.-]+\]\(docs/([\w.-]+)\)", prose(PAGES[0]), re.MULTILINE)
    assert sorted(listed) == [page.name for page in MANUAL]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_pages_for_contributors_name_files_that_exist(name):
    text = prose(ROOT / name)
    paths = re.findall(r"`((?:src|tests|include|python|scripts)/[\w/.]+)`", text)
    for folder, row in re.findall(r"^\| `((?:src|include)/\w+)` \|.*\|(.*)\|$", text, re.M):
        paths += [f"{folder}/{file}" for file in re.findall(r"`(.*?)`", row)]
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
