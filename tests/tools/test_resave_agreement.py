"""`headrace resave` against `ome2024-ngff-challenge resave`, given the same command lines."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from cli_arrays import assert_holds, read
from cli_process import PATIENCE, run
from resave_filesets import STATS, crate_of, document, files_in, layout, write_labelled_image

ENVIRONMENT = Path(os.environ.get("HEADRACE_ENV", Path(__file__).resolve().parents[2] / ".env"))
TOOL = ENVIRONMENT / "ome-tool/bin/ome2024-ngff-challenge"

pytestmark = [
    pytest.mark.skipif(
        not TOOL.exists(),
        reason="ome2024-ngff-challenge is not installed; `make setup` installs it",
    ),
    pytest.mark.usefixtures("in_tmp_path"),
]


def run_tool(arguments):
    command = [TOOL, "resave", "--silent", *shlex.split(arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, env=environment
    )
    assert done.returncode == 0, done.stderr


def run_both(flags, source="in.zarr"):
    """Both write to "out", which then becomes "theirs" and "ours"."""
    run_tool(f"{source} out {flags}")
    os.rename("out", "theirs")
    assert "warning" not in run(f"resave {source} out {flags}").stderr
    os.rename("out", "ours")


def with_defaults(codecs):
    """Spells out what Zarr v3 lets a writer leave unsaid."""
    for codec in codecs:
        settings = codec.setdefault("configuration", {})
        if codec["name"] == "bytes":
            settings.setdefault("endian", "little")
        if codec["name"] == "sharding_indexed":
            settings.setdefault("index_location", "end")
            with_defaults(settings["codecs"] + settings["index_codecs"])


def comparable(path):
    """A node's metadata without what tells of the program and the run."""
    node = document(path)
    attributes = node["attributes"]
    if node["node_type"] == "array":
        with_defaults(node["codecs"])
        node["chunk_key_encoding"].setdefault("configuration", {"separator": "/"})
        stats = attributes[STATS]
        stats.pop("sched_affinity", None)
        attributes[STATS] = sorted(stats), stats["input"], stats["output"]
    elif creator := attributes["ome"].get("_creator"):
        del creator["name"], creator["version"]
    elif "labels" in attributes["ome"]:
        # The tool leaves it out here, against the specification.
        attributes["ome"].setdefault("version", "0.5")
    return node


def assert_agreement(only_ours=()):
    assert files_in("ours") == files_in("theirs") | set(only_ours)
    for name in files_in("theirs"):
        ours, theirs = Path("ours", name), Path("theirs", name)
        if ours.name == "zarr.json":
            assert comparable(ours.parent) == comparable(theirs.parent), name
            if document(ours.parent)["node_type"] == "array":
                assert_holds(ours.parent, read(theirs.parent))
        elif ours.name == "ro-crate-metadata.json":
            assert crate_of("ours") == crate_of("theirs")
        elif ours.suffix in (".xml", ".sh"):
            assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize(
    ("sample", "flags", "rescued"),
    [
        (
            "2d",
            "--cc-by --rocrate-organism=NCBI:txid9606 --rocrate-modality obo:FBbi_00000251 "
            "--rocrate-name 'Zoë \"1\"' --rocrate-description=More --conversion-notes 'on a VM'",
            [],
        ),
        ("bf2raw", "--cc0 --rocrate-organism NCBI:txid7227", ["OME/zarr.json"]),
        (
            "hcs",
            "--rocrate-license=https://example.org/licence --output-threads 4 --log=error",
            ["A/zarr.json", "B/zarr.json", "OME/zarr.json", "OME/METADATA.ome.xml"],
        ),
    ],
    ids=["2d", "bf2raw", "hcs"],
)
def test_the_samples_differ_only_by_what_the_tool_loses(shared, sample, flags, rescued):
    shutil.copytree(shared / f"corpus/ome2024-ngff-challenge/{sample}.zarr", "in.zarr")
    run_both(flags)
    assert_agreement(rescued)
    if rescued:
        series = document("in.zarr/OME", ".zattrs")["series"]
        assert document("ours/OME")["attributes"] == {"ome": {"version": "0.5", "series": series}}
        xml = "OME/METADATA.ome.xml"
        assert Path("ours", xml).read_bytes() == Path("in.zarr", xml).read_bytes()


def test_given_shapes_and_unknown_attributes_agree_on_levels_and_labels():
    write_labelled_image("in.zarr")
    attributes = document("in.zarr", ".zattrs") | {"lab": {"room": 7}, "_creator": {"name": "old"}}
    Path("in.zarr/.zattrs").write_text(json.dumps(attributes))
    run_both("--rocrate-skip --output-chunks=1,1,8,64,64 --output-shards=1,1,16,128,64")
    assert_agreement()
    assert layout("ours/labels/cells/1") == ((1, 1, 8, 64, 64), (1, 1, 16, 128, 64))


def test_scripts_agree():
    write_labelled_image("in.zarr")
    run_both("--cc0 --output-script --output-shards=1,1,4,96,96 --output-chunks=1,1,1,8,8")
    # The tool puts the path of a label image into that of its scripts twice.
    for level in "01":
        os.rename(f"theirs/labels/cells/labels/cells/{level}", f"theirs/labels/cells/{level}")
    assert_agreement()
    assert "0/convert.sh" in files_in("ours")


def test_details_agree_and_each_program_follows_an_edited_file():
    write_labelled_image("in.zarr")
    run_both("--cc0 --output-write-details", source="./in.zarr/")
    details = document(".", "theirs")
    # The tool proposes shards that are no multiple of the chunks, and cannot write them itself.
    details["in.zarr/1"]["shards"][-1] = details["in.zarr/labels/cells/1"]["shards"][-1] = 64
    assert document(".", "ours") == details

    details["in.zarr/0"] |= {"chunks": [1, 2, 2, 16, 16], "shards": [1, 2, 4, 32, 48]}
    details["in.zarr/1"]["shards"] = None
    Path("edited.json").write_text(json.dumps(details))
    os.remove("ours")
    os.remove("theirs")
    run_both("--cc0 --output-read-details edited.json --output-shards=1,1,1,32,32")
    assert_agreement()
    assert layout("ours/0") == ((1, 2, 2, 16, 16), (1, 2, 4, 32, 48))
    assert layout("ours/1") == ((1, 1, 1, 32, 32), None)
