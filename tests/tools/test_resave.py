"""`headrace resave` where it must do better than the tool whose command lines it takes."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr
from ome_zarr_models.v05.image import Image
from zarr.codecs import GzipCodec

from cli_arrays import assert_holds, noise, write_v2
from cli_process import refused, run, stats
from resave_filesets import (
    STATS,
    assert_same_values,
    crate_of,
    document,
    files_in,
    layout,
    new_group,
    write_image,
    write_labelled_image,
)

CRATE = "ro-crate-metadata.json"

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def image():
    write_labelled_image("in.zarr")


def stored_bytes(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("[0-9]*") if path.is_file())


def test_the_result_is_valid_and_records_how_it_was_made(image):
    result = run("resave in.zarr out.zarr --cc-by --verify --quiet --output-threads=1")
    assert (result.stdout, result.stderr) == ("", "")
    assert_same_values("in.zarr", "out.zarr")
    Image.from_zarr(zarr.open_group("out.zarr", mode="r"))
    version = run("--version").stdout.split()[1]
    for path in ("out.zarr", "out.zarr/labels/cells"):
        creator = document(path)["attributes"]["ome"]["_creator"]
        assert creator == {"name": "headrace", "version": version, "notes": None}
    record = document("out.zarr/1")["attributes"][STATS]
    assert record["read"] == stored_bytes("in.zarr/1")
    assert record["written"] == stored_bytes("out.zarr/1")
    assert record["elapsed"] == pytest.approx(record["stop"] - record["start"], abs=1e-3)
    assert record["threads"] == 1


def test_fill_values_attributes_and_unlisted_members_are_kept():
    values = noise((3, 40, 40)).astype(">u2")
    values[1] = 9
    write_image("in.zarr", values, (1, 40, 40), fill_value=9)
    zarr.open_array("in.zarr/0").attrs["gain"] = 2.5
    assert not Path("in.zarr/0/1").exists()
    new_group("in.zarr/tables", {"tables": ["areas"]})
    write_v2("in.zarr/tables/areas", noise((50,)), (20,))
    Path("in.zarr/notes.txt").write_text("keep me")

    run("resave in.zarr out.zarr --cc0 --output-chunks=1,8,8 --output-shards=1,40,40")
    assert_holds("out.zarr/0", values.astype("u2"))
    level = zarr.open_array("out.zarr/0")
    assert (level.fill_value, level.attrs["gain"]) == (9, 2.5)
    assert_holds("out.zarr/tables/areas", noise((50,)))
    assert layout("out.zarr/tables/areas") == ((20,), None)
    assert document("out.zarr/tables")["attributes"] == {"tables": ["areas"]}
    assert Path("out.zarr/notes.txt").read_text() == "keep me"


@pytest.mark.parametrize(
    ("flags", "level", "label"),
    [
        ("", ((1, 1, 1, 32, 32), (1, 2, 4, 32, 64)), ((1, 32, 32), (4, 32, 64))),
        (
            "--output-chunks=1,2,3,5,7",
            ((1, 2, 3, 5, 7), (1, 2, 6, 35, 49)),
            ((3, 5, 7), (6, 35, 49)),
        ),
        (
            "--output-chunks=1,1,2,8,16 --output-shards=1,2,4,64,64",
            ((1, 1, 2, 8, 16), (1, 2, 4, 64, 64)),
            ((2, 8, 16), (4, 32, 48)),
        ),
        (
            "--output-shards=1,1,2,24,24",
            ((1, 1, 1, 24, 24), (1, 1, 2, 24, 24)),
            ((1, 24, 24), (2, 24, 24)),
        ),
        (
            "--output-chunks=y=8,x=16 --output-shards=none",
            ((1, 1, 1, 8, 16), None),
            ((1, 8, 16), None),
        ),
    ],
)
def test_one_layout_serves_odd_levels_and_labels_of_lower_rank(flags, level, label):
    write_labelled_image("in.zarr", label_rank=3)
    run(f"resave in.zarr out.zarr --cc0 {flags}")
    assert (layout("out.zarr/1"), layout("out.zarr/labels/cells/1")) == (level, label)
    assert_same_values("in.zarr", "out.zarr")


def test_a_large_array_gets_many_shards_without_being_asked():
    write_image("in.zarr", noise((1, 512, 512)), (1, 512, 512))
    zarr.open_array("in.zarr/0").resize((4000, 4096, 4096))
    run("resave in.zarr out.zarr --cc0")
    chunks, shards = layout("out.zarr/0")
    assert chunks == (1, 512, 512)
    assert 2**26 <= np.prod(shards) <= 2**28
    assert np.array_equal(zarr.open_array("out.zarr/0")[:1, :512, :512], noise((1, 512, 512)))


def test_a_plates_details_can_be_written_and_read():
    wells = [{"path": "A/1", "rowIndex": 0, "columnIndex": 0}]
    plate = {"version": "0.4", "rows": [{"name": "A"}], "columns": [{"name": "1"}], "wells": wells}
    new_group("in.zarr", {"plate": plate})
    new_group("in.zarr/A")
    new_group("in.zarr/A/1", {"well": {"version": "0.4", "images": [{"path": "0"}]}})
    write_image("in.zarr/A/1/0", noise((30, 30)), (16, 16), levels=2)
    assert run("resave in.zarr d.json --output-write-details --quiet").stderr == ""
    details = document(".", "d.json")
    assert details == {
        "in.zarr/A/1/0/0": {"shape": [30, 30], "chunks": [16, 16], "shards": [32, 32]},
        "in.zarr/A/1/0/1": {"shape": [15, 15], "chunks": [15, 15], "shards": [15, 15]},
    }
    assert "--output-overwrite" in refused("resave in.zarr d.json --output-write-details")
    run("resave in.zarr d.json --output-write-details --output-overwrite --output-shards=none")
    assert document(".", "d.json")["in.zarr/A/1/0/0"]["shards"] is None

    # Shards of the array's own shape, as the tool proposes them.
    edited = {"in.zarr/A/1/0/0": {"chunks": [8, 8], "shards": [30, 30]}, "typo": {"chunks": [1]}}
    Path("d.json").write_text(json.dumps(edited))
    warnings = run("resave in.zarr out.zarr --cc0 --output-read-details=d.json").stderr
    assert "'in.zarr/A/1/0/1'" in warnings and "'typo'" in warnings
    assert layout("out.zarr/A/1/0/0") == ((8, 8), (32, 32))
    assert layout("out.zarr/A/1/0/1") == ((15, 15), (15, 15))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[1", "d.json"),
        ("[]", "JSON object"),
        ('{"other.zarr/0": {"chunks": [1]}}', "'in.zarr/0'"),
        ('{"in.zarr/0": {"shards": [1]}}', '"chunks" is missing'),
        ('{"in.zarr/0": {"chunks": "big"}}', "list of numbers"),
        ('{"in.zarr/0": {"chunks": [8, 8]}}', "2 axes"),
        ('{"in.zarr/0": {"chunks": [1, 1, 1, 0, 8], "shards": [1, 2, 4, 64, 96]}}', "between 1"),
        ('{"in.zarr/0": {"chunks": [1, 1, 1, 8, 8], "shards": [1, 1, 1, 12, 8]}}', "multiple"),
    ],
)
def test_bad_details_are_refused_before_anything_is_written(image, text, named):
    Path("d.json").write_text(text)
    assert named in refused("resave in.zarr out.zarr --cc0 --output-read-details d.json", None)


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("in.zarr out.zarr --cc0 --cc-by", 2, "--cc0"),
        ("in.zarr out.zarr --cc0 --rocrate-license=x", 2, "--rocrate-license"),
        ("in.zarr d.json --output-write-details --output-chunks=1,1,1,8,8", 2, "--output-chunks"),
        (
            "in.zarr out.zarr --output-read-details=d --output-chunks=1,1,1,8,8",
            2,
            "--output-chunks",
        ),
        ("in.zarr out.zarr --cc0 --output-chunks=1,x", 2, "--output-chunks"),
        ("in.zarr out.zarr --cc0 --output-chunks=1,1,1,1,8,8", 2, "axes"),
        ("in.zarr out.zarr --output-chunks=1,1,1,8,8 --output-shards=1,1,1,8,12", 2, "multiple"),
        ("in.zarr out.zarr --cc0 --output-threads=0", 2, "--output-threads"),
        ("in.zarr out.zarr --cc0 --output-read-details=absent.json", 1, "absent.json"),
        ("absent.zarr out.zarr --cc0", 1, "absent.zarr"),
        ("in.zarr/labels out.zarr --cc0", 1, "headrace copy"),
        ("in.zarr/0 out.zarr --cc0", 1, "array"),
        ("in.zarr in.zarr --cc0 --output-overwrite", None, "in.zarr"),
        ("in.zarr in.zarr --cc0 --output-overwrite --output-script", None, "in.zarr"),
        ("in.zarr in.zarr/.zattrs --output-overwrite --output-write-details", 2, "input"),
        ("in.zarr . --output-overwrite --output-write-details", 1, "not a plain file"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(image, arguments, status, named):
    assert named in refused(f"resave {arguments}", status)


def test_only_a_dataset_is_overwritten_and_only_on_request(image):
    run("resave in.zarr out.zarr --cc0")
    assert "--output-overwrite" in refused("resave in.zarr out.zarr --cc0")
    run("resave in.zarr out.zarr --rocrate-skip --output-overwrite --output-shards=1,1,1,32,32")
    assert CRATE not in files_in("out.zarr")
    assert_same_values("in.zarr", "out.zarr")
    Path("thesis").mkdir()
    Path("thesis/draft.tex").write_text("years of work")
    assert "left alone" in refused("resave in.zarr thesis --cc0 --output-overwrite")


def test_without_a_licence_it_warns_and_writes_no_crate(image):
    assert "--cc-by" in run("resave in.zarr a.zarr --rocrate-name=x --quiet").stderr
    assert run("resave in.zarr b.zarr --rocrate-skip --cc0 --quiet").stderr == ""
    assert CRATE not in files_in("a.zarr") | files_in("b.zarr")


def test_a_modality_is_recorded_without_an_organism(image):
    run("resave in.zarr out.zarr --cc0 --rocrate-modality=obo:FBbi_00000243")
    dataset, _, acquisition = crate_of("out.zarr")["@graph"]
    assert dataset["resultOf"] == {"@id": acquisition["@id"]}
    assert acquisition["fbbi_id"] == {"@id": "obo:FBbi_00000243"}


def test_a_result_can_be_resaved_and_its_crate_stays_unless_there_is_a_new_one(image):
    run("resave in.zarr a.zarr --cc0")
    run("resave a.zarr b.zarr --rocrate-skip --output-shards=1,1,1,32,32")
    assert document("b.zarr", CRATE) == document("a.zarr", CRATE)
    assert layout("b.zarr/0") == ((1, 1, 1, 32, 32),) * 2
    assert CRATE in run("resave b.zarr c.zarr --cc-by").stderr
    assert "/by/" in crate_of("c.zarr")["@graph"][0]["license"]
    assert document("c.zarr") == document("a.zarr")
    assert_same_values("in.zarr", "c.zarr")


@pytest.mark.parametrize(
    "text", ['"}, \\u0041 \n\t\x1b[2J <b> Zoë 🔬', "[a,b]", "[[x]]", "{}", "-x"]
)
def test_text_stays_text_in_json(image, text):
    flags = [f"--rocrate-{name}={text}" for name in ("name", "description", "license", "organism")]
    run(["resave", "in.zarr", "out.zarr", *flags, f"--conversion-notes={text}"])
    dataset, _, biosample, _ = crate_of("out.zarr")["@graph"]
    assert [dataset[name] for name in ("name", "description", "license")] == [text] * 3
    assert biosample["organism_classification"] == {"@id": text}
    assert document("out.zarr")["attributes"]["ome"]["_creator"]["notes"] == text


def test_empty_repeated_and_idle_flags_mean_what_they_do_to_the_tool(image):
    run(
        "resave --rocrate-name= --cc0 --input-bucket '' --input-anon --output-region=x in.zarr "
        "--output-shards=1,1,1,32,32 out.zarr --output-shards 1,1,2,32,32 --silent --log=TRACE"
    )
    assert set(crate_of("out.zarr")["@graph"][0]) == {"@id", "@type", "license"}
    assert layout("out.zarr/0")[1] == (1, 1, 2, 32, 32)


def test_text_stays_text_in_scripts(tmp_path):
    source, axes = "-it's $(touch a) `touch b`;\n*.zarr", ["-y; touch c", "$x"]
    write_image("in.zarr", noise((8, 8)), (4, 4), axes=axes)
    os.rename("in.zarr", source)
    run(["resave", "--cc0", "--output-script", "--", source, 'o "1".zarr'])
    stand_in = tmp_path / "zarrs_reencode"
    stand_in.write_text("#!/bin/sh\nprintf '%s\\0' \"$@\"\n")
    stand_in.chmod(0o755)
    before = files_in(".")
    words = subprocess.check_output(
        ["sh", 'o "1".zarr/0/convert.sh'], env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True
    )
    assert words.split("\0")[:-1] == [
        *["--chunk-shape", "4,4", "--shard-shape", "8,8", "--dimension-names=-y; touch c,$x"],
        *["--validate", f"./{source}/0", 'o "1".zarr/0'],
    ]
    assert files_in(".") == before


def test_a_run_that_failed_at_its_end_resumes_with_no_value_left_to_write(image):
    flags = "--cc0 --rocrate-organism=NCBI:txid562 --output-shards=1,1,1,32,32"
    command = f"resave in.zarr out.zarr {flags} --rocrate-description={'x' * 50_000}"
    # Only the crate is too large for this limit.
    failed = run(command, 1, through=["sh", "-c", 'ulimit -f 40 && exec "$0" "$@"'])
    assert "too large" in failed.stderr
    assert not Path("out.zarr/zarr.json").exists()

    resumed = stats(f"{command} --output-overwrite")
    assert (resumed["objects_written"], resumed["objects_skipped"]) == (0, 96)
    assert_same_values("in.zarr", "out.zarr")
    assert len(crate_of("out.zarr")["@graph"]) == 4
    assert document("out.zarr/0")["attributes"][STATS]["written"] == stored_bytes("out.zarr/0")
    assert not list(Path("out.zarr").rglob(".*"))


def test_the_limit_is_256_mib_unless_it_is_set_or_too_small(image):
    command = "resave in.zarr out.zarr --cc0 --dry-run"
    assert "of 256 MiB allowed" in run(command).stdout
    assert "of 1 GiB allowed" in run(f"{command} --memory 1GiB").stdout
    assert "of 1 GiB allowed" in run(command, env={**os.environ, "HEADRACE_MEMORY": "1GiB"}).stdout
    huge = f"{command} --output-chunks=1,1,1,16384,16384"
    assert "more than 256 MiB" in run(huge).stderr
    assert "at least" in refused(f"{huge} --memory 256MiB")
    assert os.listdir() == ["in.zarr"]


def test_another_codec_can_be_chosen(image):
    assert "lzham" in refused("resave in.zarr out.zarr --cc0 --codec lzham", 2)
    run("resave in.zarr out.zarr --cc0 --codec gzip:1")
    assert zarr.open_array("out.zarr/labels/cells/1").compressors == (GzipCodec(level=1),)
    assert_same_values("in.zarr", "out.zarr")
