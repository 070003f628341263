"""`headrace pyramid` and `hr.pyramid`: new levels in place."""

import itertools
import json
import shutil
import signal
import warnings
from pathlib import Path

import numpy as np
import pytest
import yaozarrs
import zarr

import headrace as hr
from cli_process import refused, run
from ome_stores import (
    assert_models_accept,
    attributes_of,
    multiscale,
    new_group,
    ome_of,
    ramp,
    write_image,
    write_label,
)
from pyramid_model import assert_pyramid, levels_of

pytestmark = pytest.mark.usefixtures("in_tmp_path", "without_sync")

IMAGE = Path("i.zarr")
SHAPE = (2, 21, 30)


def files(root):
    return {str(p.relative_to(root)): p.is_file() and p.read_bytes() for p in root.rglob("*")}


def stamps(root):
    return {
        path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in [root, *root.rglob("*")]
    }


def paths_of(image):
    return [level["path"] for level in ome_of(image)["multiscales"][0]["datasets"]]


def consolidate(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        zarr.consolidate_metadata(path)


def consolidated(root):
    if (root / ".zmetadata").exists():
        entries = json.loads((root / ".zmetadata").read_text())["metadata"]
        return {key: value for key, value in entries.items() if value and ".zgroup" not in key}
    return json.loads((root / "zarr.json").read_text())["consolidated_metadata"]["metadata"]


def assert_consolidated_is_current(root):
    def summary():
        members = zarr.open_consolidated(root, mode="r").members(max_depth=None)
        return {path: (getattr(node, "shape", None), node.attrs.asdict()) for path, node in members}

    found = summary()
    consolidate(root)
    assert found == summary()


def labelled_image(path=IMAGE, version="0.4", paths=("0", "1", "2")):
    """Its coarser levels are subsampled, so they differ from the ones that we make."""
    first = path if version == "0.4" else Path("v2.zarr")
    write_image(first, "cyx", SHAPE, paths, chunks=(1, 8, 8))
    write_label(first, "yx", SHAPE[1:], paths)
    if first != path:
        hr.copy(first, path, format="zarr3", ome_version=version, shards=(1, 16, 16))
        shutil.rmtree(first)


@pytest.mark.parametrize(("version", "count"), [("0.4", 2), ("0.5", 4), ("0.6", 4), ("0.5", 1)])
def test_an_image_and_its_labels_get_new_levels_and_keep_all_else(version, count):
    labelled_image(version=version)
    (IMAGE / "notes.txt").write_text("mine")
    before, full = ome_of(IMAGE), stamps(IMAGE / "0")

    hr.pyramid(IMAGE, levels=count)

    assert stamps(IMAGE / "0") == full
    assert_pyramid(IMAGE, ramp(SHAPE), count)
    assert_pyramid(IMAGE / "labels/cells", ramp(SHAPE[1:]), count, labels=True)
    names = {path.name for path in IMAGE.iterdir()} - {"zarr.json", ".zattrs", ".zgroup"}
    assert names == {"labels", "notes.txt", *map(str, range(count))}
    after = ome_of(IMAGE)
    for ome in (before, after):
        del ome["multiscales"][0]["datasets"][1:]
        for key in ("type", "metadata"):
            ome["multiscales"][0].pop(key, None)
    assert after == before
    if version == "0.6":
        from ome_zarr_models import v06

        v06.Image.from_zarr(zarr.open_group(IMAGE, mode="r"))
    else:
        yaozarrs.validate_zarr_store(str(IMAGE))
        assert_models_accept(IMAGE)


@pytest.mark.parametrize("version", ["0.1", "0.3"])
def test_an_early_version_stays(version):
    shape = (1, 1, 1, 10, 12)
    entry = {"version": version, "datasets": [{"path": "0"}]}
    entry |= {"axes": list("tczyx")} if version == "0.3" else {}
    new_group(IMAGE, {"multiscales": [entry]}).create_array("0", data=ramp(shape))
    hr.pyramid(IMAGE, 2)
    (stored,) = attributes_of(IMAGE)["multiscales"]
    assert (stored["version"], stored.get("axes")) == (version, entry.get("axes"))
    assert stored["datasets"] == [{"path": "0"}, {"path": "1"}]
    assert (IMAGE / "1/0.0.0.0.0").exists()
    assert_pyramid(IMAGE, ramp(shape), 2)


def test_only_listed_levels_are_removed():
    group = write_image(IMAGE, "yx", (16, 16), paths=("0", "linked", "outside"))
    shutil.move(IMAGE / "linked", "elsewhere")
    (IMAGE / "linked").symlink_to("../elsewhere")
    group.create_array("1", data=np.arange(3))
    (IMAGE / "2").mkdir()
    (IMAGE / "2/notes.txt").write_text("mine")
    kept = [files(path) for path in (IMAGE / "1", IMAGE / "2", Path("elsewhere"))]
    hr.pyramid(IMAGE, 3)
    assert [files(path) for path in (IMAGE / "1", IMAGE / "2", Path("elsewhere"))] == kept
    assert paths_of(IMAGE) == ["0", "1_", "2_"] and not (IMAGE / "outside").exists()
    assert_pyramid(IMAGE, ramp((16, 16)), 3)


def test_levels_in_groups_of_their_own():
    write_image(IMAGE, "yx", (16, 16), paths=("scale0/image", "scale1/image"))
    consolidate(IMAGE)
    for count in (4, 2):
        hr.pyramid(IMAGE, count)
        assert_pyramid(IMAGE, ramp((16, 16)), count)
        assert sorted(zarr.open_group(IMAGE, use_consolidated=False)) == [
            f"scale{level}" for level in range(count)
        ]
        assert len(list(IMAGE.glob("scale*"))) == count
        assert_consolidated_is_current(IMAGE)


@pytest.mark.parametrize("format", ["zarr2", "zarr3"])
def test_a_series_and_the_consolidated_metadata_above_and_within(format):
    new_group("v2.zarr", {"bioformats2raw.layout": 3})
    for number in "01":
        write_image(f"v2.zarr/{number}", "yx", (300, 20), paths=("0", "1", "2", "3"))
    root = Path("series.zarr")
    hr.copy("v2.zarr", root, format=format)
    for group in (root / "0", root):
        consolidate(group)
    hr.pyramid(root)
    hr.pyramid(root / "1", 2)
    assert_pyramid(root / "0", ramp((300, 20)), 3)
    assert_pyramid(root / "1", ramp((300, 20)), 2)
    for group in (root, root / "0"):
        assert_consolidated_is_current(group)


def test_missing_values_are_left_out():
    values = np.full((4, 4), 100, "i2")
    values[:, :1] = -9999
    group = new_group(IMAGE, {"multiscales": [multiscale("yx", values.shape, ["0"])]})
    group.create_array("0", data=values, attributes={"missing_value": -9999})
    hr.pyramid(IMAGE, 2)
    assert (levels_of(IMAGE)[1] == 100).all()


def test_a_label_image_alone_follows_its_image():
    write_image(IMAGE, "yx", (20, 20), paths=("0", "1", "2"))
    write_label(IMAGE, "yx", (20, 20), paths=("0",))
    assert f"name the image, {IMAGE.absolute()}." in refused(
        "pyramid i.zarr/labels/cells --levels 2", 2
    )
    run("pyramid i.zarr/labels/cells")
    assert_pyramid(IMAGE / "labels/cells", ramp((20, 20)), 3, labels=True)


def test_the_advice_for_an_array_works():
    zarr.create_array("a.zarr", data=ramp((200, 200)))
    run(refused("pyramid a.zarr", 2).split(": headrace ")[1])
    assert "image.ome.zarr." in refused("pyramid image.ome.zarr/0", 2)
    assert_pyramid("image.ome.zarr", ramp((200, 200)), 2)


def test_an_open_stream_is_refused():
    with hr.stream(IMAGE, (8, 8), "u2", dims=("t", "y", "x"), pyramid=1) as stream:
        stream.append(ramp((2, 8, 8)))
        stream.flush()
        shutil.copytree(IMAGE, "killed.zarr", ignore=shutil.ignore_patterns("*-lock"))
        with pytest.raises(hr.UnfinishedError, match="a stream is writing"):
            hr.pyramid(IMAGE, 2)
    run(refused("pyramid killed.zarr").split("`headrace ")[1].split("`")[0])
    hr.pyramid("killed.zarr", 2)
    assert_pyramid("killed.zarr", ramp((2, 8, 8)), 2)


def kill_at(change, arguments, simulating):
    """Whether the command was killed before that rename, and so had not ended."""
    result = run(f"{arguments} --no-sync --threads 1", None, env=simulating(f"kill={change}"))
    assert result.returncode in (0, -signal.SIGKILL), result.stderr
    return result.returncode != 0


def test_a_kill_at_any_moment_leaves_a_valid_image_that_a_rerun_finishes(simulating):
    original, finished = Path("original.zarr"), Path("finished.zarr")
    write_image(original, "yx", (12, 12), paths=("0", "1", "old"), chunks=(6, 6))
    write_label(original, "yx", (12, 12), paths=("0", "1", "old"))
    consolidate(original)
    shutil.copytree(original, finished)
    hr.pyramid(finished, 3)
    allowed = [[level.tolist() for level in levels_of(image)] for image in (original, finished)]
    allowed.append(allowed[0][:1])
    for change in itertools.count(1):
        shutil.copytree(original, IMAGE)
        if not kill_at(change, "pyramid i.zarr --levels 3", simulating):
            break
        for trusts in (True, False):
            group = zarr.open_group(IMAGE, mode="r", use_consolidated=trusts)
            image, label = (
                node.attrs["multiscales"][0]["datasets"] for node in (group, group["labels/cells"])
            )
            assert [group[level["path"]][...].tolist() for level in image] in allowed, change
            assert len(label) >= len(image)
        hr.pyramid(IMAGE, 3)
        found, expected = files(IMAGE), files(finished)
        assert json.loads(found.pop(".zmetadata")) is not None
        assert consolidated(IMAGE) == consolidated(finished)
        assert found == {key: value for key, value in expected.items() if key != ".zmetadata"}, (
            change
        )
        shutil.rmtree(IMAGE)
    assert change > 12


def interrupted(image, levels):
    """Leaves the job unfinished, with the journal and some chunks of level 1."""
    damaged = sorted(path for path in (image / "0").iterdir() if path.name[0] != ".")[-1]
    saved = damaged.read_bytes()
    damaged.write_bytes(b"no chunk")
    with pytest.raises(hr.DamagedError):
        hr.pyramid(image, levels, threads=1)
    damaged.write_bytes(saved)


def test_an_unfinished_job_blocks_overlapping_ones_and_gives_way_to_other_levels():
    root = Path("series.zarr")
    new_group(root, {"bioformats2raw.layout": 3})
    write_image(root / "0", "yx", (64, 64), paths=("0", "a", "b"), chunks=(8, 8))
    interrupted(root / "0", 4)
    assert paths_of(root / "0") == ["0"]
    assert not hr.verify(root)
    before = files(root)
    with pytest.raises(hr.UnfinishedError, match=r"headrace pyramid .*series.zarr/0`"):
        hr.pyramid(root)
    with pytest.raises(hr.UnfinishedError, match="headrace pyramid"):
        hr.copy(ramp((64, 64)), root / "0/labels/cells", labels=True)
    assert files(root) == before

    hr.pyramid(root / "0", 2)
    assert sorted(path.name for path in (root / "0").iterdir()) == [".zattrs", ".zgroup", "0", "1"]
    assert_pyramid(root / "0", ramp((64, 64)), 2)


@pytest.mark.parametrize("changes", [False, True])
def test_a_rerun_resumes_unless_the_full_resolution_has_changed(changes):
    group = write_image(IMAGE, "yx", (64, 64), paths=("0",), chunks=(8, 8))
    (IMAGE / "2").mkdir()

    # A folder in the place of the metadata stops the job once all chunks are written.
    def block(progress):
        (IMAGE / "2/.zarray/x").mkdir(parents=True, exist_ok=True)

    with pytest.raises(hr.Error):
        hr.pyramid(IMAGE, 3, progress=block)
    shutil.rmtree(IMAGE / "2/.zarray")
    if changes:
        group["0"][:8] = 7
    assert (hr.pyramid(IMAGE, 3).objects_skipped == 0) == changes
    assert_pyramid(IMAGE, group["0"][...], 3)


def test_a_second_job_is_refused_while_the_first_runs():
    write_image(IMAGE, "yx", (16, 16))
    errors = []

    def second(progress):
        errors.append(run("pyramid i.zarr --levels 4", 1).stderr)

    hr.pyramid(IMAGE, 3, progress=second)
    assert "another process is running" in errors[0]
    assert_pyramid(IMAGE, ramp((16, 16)), 3)


def test_in_a_bucket(minio):
    labelled_image()
    bucket = minio.new_bucket()
    minio.upload_folder(IMAGE, bucket, "i.zarr")
    hr.pyramid(f"s3://{bucket}/i.zarr", 2, storage_options=minio.options())
    hr.copy(f"s3://{bucket}/i.zarr", "back.zarr", src_options=minio.options())
    assert_pyramid("back.zarr", ramp(SHAPE), 2)
    assert not Path("back.zarr/2").exists()
