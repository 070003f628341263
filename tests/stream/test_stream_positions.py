"""Plates and series of positions."""

import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import zarr

import headrace as hr
from acquisitions import PLATE_384, Acquisition, assert_pyramid_of, ome_of, snapshot, validated
from children import finish, run_python, start_python
from stream_frames import FRAME, assert_holds, frames

pytestmark = pytest.mark.usefixtures("without_sync")

# In a process of its own, since iohub changes zarr-python's settings.
READS_WITH_IOHUB = """
    import json, warnings
    warnings.simplefilter("ignore")
    import iohub

    with iohub.open_ome_zarr(sys.argv[1], mode="r") as plate:
        images = {name: image["0"][...] for name, image in plate.positions()}
        np.savez(sys.argv[2], **images)
        print(json.dumps(plate.channel_names))
"""


def read_with_iohub(path):
    channels = json.loads(run_python(READS_WITH_IOHUB, path, path.parent / "iohub.npz"))
    with np.load(path.parent / "iohub.npz") as images:
        return channels, dict(images)


@pytest.mark.parametrize("format", ["zarr3", "zarr2"])
def test_a_plate_is_valid_from_its_start_and_grows_by_time_points(path, format):
    run, wells = Acquisition("tpczyx", (2, 4, 2, 3, *FRAME)), ["C/3/1", "A/10", "C/3/0", "A/2"]
    options = {"positions": wells, "channels": ["DAPI", "GFP"], "pyramid": 2, "format": format}
    paths = ["C/3/1", "A/10/0", "C/3/0", "A/2/0"]
    with hr.stream(path, attrs={"operator": "night shift"}, **run.arguments(**options)) as stream:
        assert type(validated(path)).__name__ == "HCS"
        stream.append(run.frames[:30])
        stream.flush()
        validated(path)
        for image, values in zip(paths, run.images(), strict=True):
            assert_pyramid_of(path / image, values[:1])
        stream.append(run.frames[30:])
    plate = validated(path).ome_attributes.plate
    assert [row.name for row in plate.rows] == ["A", "B", "C"]
    assert [column.name for column in plate.columns] == [str(n) for n in range(1, 11)]
    places = [(well.path, well.rowIndex, well.columnIndex) for well in plate.wells]
    assert (places, plate.field_count) == ([("C/3", 2, 2), ("A/10", 0, 9), ("A/2", 0, 1)], 2)
    assert hr.open(path).attrs["operator"] == "night shift"
    channels, images = read_with_iohub(path)
    assert channels == ["DAPI", "GFP"]
    np.testing.assert_equal(images, dict(zip(paths, run.images(), strict=True)))
    assert hr.verify(path)
    assert not list(path.rglob("*headrace-stream*"))


@pytest.mark.parametrize(
    ("wells", "rows", "columns"),
    [
        ([" B/02", "B\\04 "], "A B", "01 02 03 04"),
        (["AA/1", "C/1"], "A B C AA", "1"),
        (["0/0/0", "1/3/0"], "0 1", "0 1 2 3"),
    ],
)
def test_the_rows_and_columns_of_a_plate(path, wells, rows, columns):
    hr.stream(path, FRAME, "u2", inner_shape=2, dims="tpyx", positions=wells).close()
    plate = validated(path).ome_attributes.plate
    assert [row.name for row in plate.rows] == rows.split()
    assert [column.name for column in plate.columns] == columns.split()


@pytest.mark.parametrize("names", [["left <1>", "../right"], None])
def test_other_names_make_a_series(path, names):
    run = Acquisition("tpyx", (3, 2, *FRAME))
    with hr.stream(path, **run.arguments(positions=names, pyramid=2)) as stream:
        stream.append(run.frames)
    assert ome_of(path)["bioformats2raw.layout"] == 3
    assert ome_of(path / "OME")["series"] == ["0", "1"]
    assert sorted(hr.open(path)) == ["0", "1", "OME"]
    for number, values in enumerate(run.images()):
        assert_pyramid_of(path / str(number), values)
        image = validated(path / str(number)).ome_attributes.multiscales[0]
        assert image.name == (names[number] if names else str(number))


def test_wells_among_other_names_make_a_series_with_a_warning(path):
    with pytest.warns(hr.HeadraceWarning, match="'B2' is no well"):
        hr.stream(path, FRAME, "u2", dims="pyx", positions=["A/1", "B2"]).skip(2)
    assert "plate" not in ome_of(path)


def test_stage_positions_become_translations(path):
    stage = {"A/1": {"x": 9000, "y": -12.5, "z": 40}, "A/2": {"x": 0, "y": 3, "z": None}}
    options = {"inner_shape": 2, "dims": "tpyx", "positions": stage}
    hr.stream(path, FRAME, "u2", pyramid=2, voxel_size="y=0.5um,x=250nm", **options).close()
    levels = validated(path / "A/1/0").ome_attributes.multiscales[0].datasets
    shifts = [level.coordinateTransformations[1].translation for level in levels]
    np.testing.assert_allclose(shifts, [[0, -12.5, 9e6], [0, -12.25, 9e6 + 125]])
    assert hr.open(path / "A/1/0").attrs["stage"] == {**stage["A/1"], "unit": "micrometer"}
    with pytest.warns(hr.HeadraceWarning, match="has no voxel size"):
        hr.stream(path, FRAME, "u2", overwrite=True, **options).close()
    level = ome_of(path / "A/1/0")["multiscales"][0]["datasets"][0]
    assert [step["type"] for step in level["coordinateTransformations"]] == ["scale"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"positions": ["A/1", "A/2", "A/3"]}, "length 2, but 3 positions"),
        ({"positions": ["A/1", "A/1/0"]}, "given twice"),
        ({"positions": ["A/1", "a/2"]}, "spell 'A' also as 'a'"),
        ({"positions": ["x", " "]}, "position 1 has no name"),
        ({"positions": []}, "empty"),
        ({"positions": {"A/1", "A/2"}}, "in order"),
        ({"positions": {"a": (1, 2), "b": (3, 4)}}, "takes coordinates"),
        ({"positions": {"a": {"w": 1}, "b": {}}}, "for x, y and z"),
        ({"dims": "tzyx"}, "which axis the positions"),
        ({"dims": None}, "which axis the positions"),
        ({"dims": "t,p,x"}, "needs 4 names"),
        ({"dims": "typx"}, "not one of a frame's"),
        ({"dims": "ptyx", "positions": None, "pyramid": 1}, "must be listed"),
        ({"chunks": (1, 2, 8, 8)}, "need 1 on the axis p"),
        ({"shards": {"p": 2}}, "need 1 on the axis p"),
        ({"channels": ["a", "b"]}, "1 channel, but 2 names"),
        ({"format": "n5"}, "n5 cannot hold"),
    ],
)
def test_what_describes_no_acquisition_is_refused(path, options, words):
    options = {"inner_shape": 2, "dims": "tpyx", "positions": ["A/1", "A/2"], **options}
    with pytest.raises(hr.Error, match=words):
        hr.stream(path, FRAME, "u2", **options)
    assert not path.exists()


@pytest.mark.parametrize(
    "chunks",
    [(1, 1, 3, 2, 8, 16), (1, 3, 2, 8, 16), {"p": 1, "t": 1, "z": 3, "c": 2, "y": 8, "x": 16}],
)
def test_chunks_follow_dims_with_or_without_p(path, chunks):
    options = {"inner_shape": (1, 6, 4), "dims": "tpzcyx", "positions": ["A/1"], "chunks": chunks}
    hr.stream(path, FRAME, "u2", **options).close()
    assert zarr.open_array(path / "A/1/0/0").chunks == (1, 2, 3, 8, 16)


def test_a_scan_with_positions_first_goes_on_where_it_was_closed(path):
    run, wells = Acquisition("pcyx", (3, 2, *FRAME)), ["A/1", "A/2", "A/3"]
    stream = hr.stream(path, **run.arguments(positions=wells, pyramid=2, shards=(2, 20, 28)))
    stream.append(run.frames[:3])
    with pytest.warns(hr.HeadraceWarning, match="only 3 of its 6 frames"):
        stream.close()
    assert_pyramid_of(path / "A/2/0", run.images(3)[1])
    with pytest.raises(hr.InvalidArgumentError, match="'A/2' as position 1, and 'A/3' is given"):
        hr.stream(path, append=True, positions=["A/1", "A/3", "A/2"])
    with hr.stream(path, append=True, positions=wells) as stream:
        stream.append(run.frames[stream.frames :])
    for well, values in zip(wells, run.images(), strict=True):
        assert_pyramid_of(path / well / "0", values)
    assert not list(path.rglob(".*"))
    with hr.stream(path, append=True) as stream:
        assert stream.frames == 6


@pytest.mark.parametrize("shards", [None, (4, 20, 28)])
def test_positions_that_a_kill_left_at_different_lengths_get_the_same(tmp_path, shards):
    run, wells = Acquisition("tpyx", (3, 3, *FRAME)), ["A/1", "A/2", "A/3"]
    with hr.stream(tmp_path / "a", **run.arguments(positions=wells, shards=shards)) as stream:
        stream.append(run.frames[:5])
        stream.flush()
        earlier = (tmp_path / "a/A/3/0/0/zarr.json").read_text()
        stream.append(run.frames[5])
        stream.flush()
        snapshot(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b/A/3/0/0/zarr.json").write_text(earlier)
    with hr.stream(tmp_path / "b", append=True) as stream:
        assert stream.frames == 6
        for well, values in zip(wells, run.images(), strict=True):
            assert_holds(tmp_path / "b" / well / "0/0", values[:2])


DIES_AT_A_FILE_SIZE = """
    import json, resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
    hr.stream(sys.argv[1], append=True, **json.loads(sys.argv[2]))
"""


@pytest.mark.posix("sets a resource limit")
@pytest.mark.parametrize("fatal", ["A/1/0/0/zarr.json", "A/1/0/zarr.json", "zarr.json"])
def test_a_plate_that_was_killed_while_it_was_created_starts_again(tmp_path, fatal):
    run, wells = Acquisition("tpyx", (1, 24, *FRAME)), PLATE_384[:24]
    options = run.arguments(positions=wells)
    with hr.stream(tmp_path / "whole", **options):
        size = (tmp_path / "whole" / fatal).stat().st_size
    with start_python(DIES_AT_A_FILE_SIZE, tmp_path / "a", json.dumps(options), size - 1) as child:
        assert child.wait() == -signal.SIGXFSZ
    assert (tmp_path / "a/headrace-acquisition.json").exists()
    assert not (tmp_path / "a" / fatal).exists()
    with hr.stream(tmp_path / "a", append=True, **options) as stream:
        stream.append(run.frames)
    assert len(validated(tmp_path / "a").ome_attributes.plate.wells) == 24
    assert_holds(tmp_path / "a" / wells[-1] / "0/0", run.images()[-1])
    assert not list((tmp_path / "a").rglob(".*"))


def test_a_position_that_was_changed_since_is_refused(path):
    with hr.stream(path, FRAME, "u2", inner_shape=2, dims="tpyx", positions="A/1,A/2") as stream:
        stream.append(frames(0, 4))
    hr.open(path / "A/2/0/0", "r+").resize((5, *FRAME))
    with pytest.raises(hr.InvalidArgumentError, match=r"A.2.0.0: has another shape or layout"):
        hr.stream(path, append=True)
    assert len(hr.open(path / "A/2/0/0")) == 5


def test_a_handle_sees_what_a_later_flush_adds_to_a_chunk(path):
    options = {"inner_shape": 2, "dims": "ptyx", "positions": ["A/1"], "chunks": (2, 20, 28)}
    with hr.stream(path, FRAME, "u2", **options) as stream:
        stream.append(frames(0, 1))
        stream.flush()
        early = hr.open(path / "A/1/0/0")
        assert not early[1].any()
        stream.append(frames(1, 2))
        stream.flush()
        np.testing.assert_array_equal(early[...], frames(0, 2))


def test_the_command(path):
    run = Acquisition("tpcyx", (2, 2, 2, *FRAME))
    flags = "--frame 20,28 --dtype uint16 --inner 2,2 --dims tpcyx --channels DAPI,GFP --pyramid 1"
    positions = ["--positions", "A/1:x=5:y=-2, B/1", "--voxel-size", "0.5", "-q"]
    command = ["headrace", "stream", path, *flags.split(), *positions]
    subprocess.run(command, input=run.frames[:4].tobytes(), check=True)
    subprocess.run([*command[:3], "--append", "-q"], input=run.frames[4:].tobytes(), check=True)
    assert_holds(path / "B/1/0/0", run.images()[1])
    level = ome_of(path / "A/1/0")["multiscales"][0]["datasets"][0]
    assert level["coordinateTransformations"][1]["translation"] == [0, 0, -2, 5]


TIME_LAPSE = """
    import json
    if sys.platform == "linux":
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    values = np.load(sys.argv[2])
    stream = hr.stream(sys.argv[1], append=True, memory="1GiB", **json.loads(sys.argv[3]))
    print(stream.frames, flush=True)
    for number in range(stream.frames, len(values)):
        stream.append(values[number], metadata={"n": number})
        if stream.frames % 100 == 0:
            stream.flush()
            print(stream.frames, flush=True)
    if sys.stdin.read():
        stream.close()
"""


@pytest.mark.posix("sets a resource limit")
def test_a_384_well_time_lapse_with_few_descriptors_outlives_kills(path):
    run, dice = Acquisition("tpczyx", (2, 384, 2, 1, 12, 16)), random.Random(384)
    layout = {"positions": PLATE_384, "channels": ["DAPI", "GFP"], "shards": (2, 2, 1, 12, 16)}
    np.save(path.parent / "frames.npy", run.frames)
    expected, flushed = run.images(), 0

    def start(sync):
        options = json.dumps(run.arguments(sync=sync, **layout))
        child = start_python(TIME_LAPSE, path, path.parent / "frames.npy", options)
        assert int(child.stdout.readline() or child.stderr.read()) >= flushed
        return child

    for sync, until in [(False, 300), (True, 700), (False, 1100)]:
        with start(sync) as child:
            while flushed < until:
                flushed = int(child.stdout.readline())
            time.sleep(dice.random() * 0.05)
            child.kill()
        metadata = hr.frame_metadata(path)
        assert len(metadata) >= flushed
        assert metadata == [{"n": number} for number in range(len(metadata))]
        for number in dice.sample(range(384), 4):
            found = zarr.open_array(path / PLATE_384[number] / "0/0")[...]
            assert len(found) >= flushed // 768
            np.testing.assert_array_equal(found, expected[number][: len(found)])
    child = start(False)
    child.stdin.write("close")
    finish(child)
    assert len(validated(path).ome_attributes.plate.wells) == 384
    channels, images = read_with_iohub(path)
    assert channels == ["DAPI", "GFP"]
    np.testing.assert_equal(images, {f"{w}/0": v for w, v in zip(PLATE_384, expected, strict=True)})


def test_the_example_records_a_useq_sequence(path):
    example = Path(__file__).parents[2] / "examples/plate.py"
    for time_points in (1, 2):
        subprocess.run([sys.executable, example, path, "6", str(time_points), "32"], check=True)
    plate = validated(path).ome_attributes.plate
    assert sorted(well.path for well in plate.wells) == ["A/1", "A/2", "A/3", "B/1", "B/2", "B/3"]
    metadata = hr.frame_metadata(path)
    assert len(metadata) == 2 * 6 * 2
    for entry in metadata:
        index = entry["index"]
        image = zarr.open_array(path / plate.wells[index["p"]].path / "0/0")
        assert (
            image[index["t"], index["c"], 0, 0] == 100 * index["t"] + 10 * index["c"] + index["p"]
        )
