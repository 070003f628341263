import io
import json
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

import cli_process
import headrace as hr
from cli_process import MIB, refused
from fault_server import files

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def noise(shape, dtype="u2", most=100):
    return np.random.default_rng(0).integers(0, most, shape).astype(dtype)


def stored(values, path="a.zarr", **options):
    options.setdefault("chunks", tuple(min(extent, 16) for extent in values.shape))
    zarr.create_array(path, shape=values.shape, dtype=values.dtype, **options)[...] = values
    return path


def drawn(source, **options):
    return np.asarray(Image.open(io.BytesIO(hr.preview(source, **options).png)))


def stretched(plane):
    """For planes that have no outliers."""
    ranked = np.sort(plane, axis=None).astype(float)
    low, high = ranked[plane.size // 200], ranked[-1 - plane.size // 200]
    return np.floor(np.clip((plane - low) / (high - low), 0, 1) * 255 + 0.5)


def image(path, levels, axes="czyx", **attributes):
    datasets = [{"path": str(number)} for number in range(len(levels))]
    multiscale = {"axes": [{"name": name} for name in axes], "datasets": datasets}
    zarr.create_group(path, attributes={"ome": {"multiscales": [multiscale], **attributes}})
    for number, level in enumerate(levels):
        stored(level, f"{path}/{number}", chunks=level.shape)
    return path


def test_the_command_draws_the_middle_slice():
    values = noise((9, 40, 50))
    result = cli_process.run(f"preview {stored(values)} a.png")
    assert "50 x 40" in result.stderr and "[4, :, :]" in result.stderr
    with Image.open("a.png") as picture:
        assert picture.mode == "L"
        np.testing.assert_array_equal(picture, stretched(values[4]))
    assert sorted(os.listdir()) == ["a.png", "a.zarr"]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", "f2", ">f4", "f8"])
@pytest.mark.parametrize("project", [None, "max", "mean"])
def test_every_real_type(dtype, project):
    values = noise((4, 20, 30), dtype, 2 if dtype == "?" else 100)
    values[:, :5] = 0
    hr.copy(values, "a.zarr", chunks=(3, 5, 7), codec="blosc-lz4", format="zarr2", sync=False)
    plane = getattr(values.astype(float), project)(axis=0) if project else values[2]
    np.testing.assert_array_equal(drawn("a.zarr", project=project), stretched(plane))


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((), (1, 1)),
        ((500,), (32, 100)),
        ((1, 30, 1, 40, 1), (30, 40)),
        ((2, 2, 2, 2, 2, 9, 8), (9, 8)),
        ((300, 150), (100, 50)),
        ((5000, 10), (100, 10)),
    ],
    ids=str,
)
def test_any_shape_fits_the_size(shape, size):
    assert drawn(stored(noise(shape), chunks=shape), size=100).shape == size


def test_a_selection_picks_the_plane():
    values = noise((20, 30, 40))
    array = hr.open(stored(values))
    np.testing.assert_array_equal(drawn(array, select=np.s_[..., -1]), stretched(values[..., -1]))
    picture = drawn(array, select=np.s_[2:9:2, 5:, ::3], project="max")
    np.testing.assert_array_equal(picture, stretched(values[2:9:2, 5:, ::3].max(axis=0)))


def test_names_say_which_axes_are_the_sides():
    values = noise((30, 20, 10, 5))
    picture = drawn(stored(values, dimension_names=("x", "y", "z", "t")))
    np.testing.assert_array_equal(picture, stretched(values[:, :, 5, 0].T))


def test_outliers_and_gaps_do_not_set_the_contrast():
    values = np.tile(np.linspace(1e6, 1e6 + 1, 100), (100, 1))
    values[0, :4] = np.nan, -np.inf, np.inf, 1e300
    values[60:] = -9999
    picture = drawn(stored(values, fill_value=-9999, chunks=(50, 50)))
    assert list(picture[0, :4]) == [0, 0, 255, 255] and not picture[60:].any()
    np.testing.assert_allclose(picture[1], np.linspace(0, 255, 100), atol=1)


def test_the_widest_range_does_not_overflow():
    values = np.array([[-1.7e308, 0], [1.7e308, 0.85e308]])
    assert drawn(stored(values)).tolist() == [[0, 128], [255, 191]]


@pytest.mark.parametrize(("value", "grey"), [(0, 0), (np.nan, 0), (7, 128)])
def test_a_constant_is_flat(value, grey):
    assert (drawn(stored(np.full((3, 20, 20), value, "f4"))) == grey).all()


def test_a_few_values_on_a_background_show():
    values = np.zeros((600, 600), "u2")
    values[7, 11], values[500, 3] = 50, 200
    picture = drawn(stored(values, chunks=(300, 300)))
    assert (picture[7, 11], picture[500, 3], np.count_nonzero(picture)) == (64, 255, 2)


def test_a_projection_leaves_nan_out():
    values = np.array([[[np.nan, 1], [2, np.nan]], [[4, 3], [0, np.nan]]])
    path = stored(values, dimension_names=tuple("zyx"))
    assert drawn(path, project="mean").tolist() == [[255, 85], [0, 0]]


def test_the_one_stored_chunk_of_a_huge_array_is_found():
    array = hr.create("a.zarr", shape=(10**4, 10**5, 10**5), dtype="u1", chunks=(2, 2000, 2000))
    array[16:18, :2000, :2000] = noise((2000,), "u1")
    with pytest.warns(hr.HeadraceWarning, match="only part of the plane"):
        assert drawn(array, size=256).any()


@pytest.mark.parametrize("layout", ["contig", "separate", "alpha"])
def test_an_rgb_tiff_keeps_its_colours(layout):
    values = noise((20, 30, 4 if layout == "alpha" else 3), "u1")
    if layout == "separate":
        tifffile.imwrite("a.tif", values.transpose(2, 0, 1), photometric="rgb", planarconfig=layout)
    else:
        tifffile.imwrite("a.tif", values, photometric="rgb")
    np.testing.assert_array_equal(drawn("a.tif"), values[..., :3])


def test_deep_colours_share_one_contrast():
    values = noise((20, 30, 3)) * np.array([100, 10, 1], "u2")
    np.testing.assert_array_equal(drawn(stored(values)), stretched(values))


def test_channels_blend_in_their_colours_from_a_fitting_level(serve):
    full = noise((3, 8, 256, 256))
    levels = [full[:, ::step, ::step, ::step] for step in (1, 2, 4, 8)]
    channels = [{"color": "0000FF"}, {"color": "00FF00", "active": False}, {"color": "#ffff00"}]
    server = serve(files(image("a.zarr", levels, omero={"channels": channels})))
    picture = drawn(server.url, size=64)
    blue, _, yellow = map(stretched, levels[2][:, 1])
    np.testing.assert_array_equal(picture, np.stack([yellow, yellow, blue], axis=-1))
    assert {request.path[:3] for request in server.requests("/c/")} == {"/2/"}

    green = drawn("a.zarr", select=np.s_[1, 2, 128:, :128], size=64)
    np.testing.assert_array_equal(green[..., 1], stretched(levels[1][1, 1, 64:, :64]))
    assert not green[..., ::2].any()


@pytest.mark.parametrize("project", ["max", "mean"])
def test_a_shard_that_is_replaced_meanwhile_counts_once_with_its_new_values(serve, project):
    layout = {"chunks": (4, 256, 256), "shards": (60, 512, 256), "compressors": None}
    undisturbed = drawn(stored(noise((64, 512, 512)), "new.zarr", **layout), project=project)
    stored(noise((64, 512, 512), most=7000), "old.zarr", **layout)
    shutil.copytree("new.zarr", "a.zarr")
    os.replace("old.zarr/c/0/0/1", "a.zarr/c/0/0/1")
    backend, asked, turn = files("a.zarr"), [], threading.Lock()

    def replace_after_the_index_and_some_chunks(request):
        with turn:
            if request.path == "/c/0/0/1":
                asked.append(request)
                if len(asked) == 3:
                    os.replace("new.zarr/c/0/0/1", "a.zarr/c/0/0/1")
            return backend(request)

    server = serve(replace_after_the_index_and_some_chunks)
    picture = drawn(server.url, project=project)
    assert 412 in [request.status for request in server.log]
    np.testing.assert_array_equal(picture, undisturbed)


@pytest.mark.parametrize("first", [0, 2**63])
def test_labels_get_distinct_colours(first):
    values = np.arange(400, dtype="u8").reshape(20, 20) + np.uint64(first)
    values[0, 0] = 0
    picture = drawn(image("a.zarr", [values], "yx", **{"image-label": {}}))
    assert len(np.unique(picture.reshape(-1, 3), axis=0)) == 400
    assert not picture[0, 0].any() and picture.max(axis=-1).ravel()[1:].min() > 100
    np.testing.assert_array_equal(drawn("a.zarr/0", labels=True), picture)


def test_a_plate_shows_its_first_image_and_a_group_its_largest_array():
    wells = [{"path": "A/1"}, {"path": "../outside"}, {"path": "B/2"}]
    zarr.create_group("plate.zarr", attributes={"ome": {"plate": {"wells": wells}}})
    zarr.create_group("plate.zarr/B/2", attributes={"ome": {"well": {"images": [{"path": "0"}]}}})
    image("plate.zarr/B/2/0", [noise((10, 12))], "yx")
    assert hr.preview("plate.zarr").description.startswith("B/2/0/0 [:, :]")

    zarr.create_group("g.zarr")
    assert "no image or array" in refused("preview g.zarr a.png")
    for name, shape in {"line": (900,), "small": (5, 5), "large": (8, 9)}.items():
        stored(noise(shape), f"g.zarr/{name}", chunks=shape)
    assert hr.preview("g.zarr").description.startswith("large ")


@pytest.mark.parametrize(
    "attributes",
    [
        {"multiscales": [{"datasets": [{"path": "0"}, {"path": 5}], "axes": [1, None]}]},
        {"multiscales": [{"datasets": [{"path": "0"}]}], "omero": {"channels": [3, {"color": 1}]}},
        {"multiscales": [7], "plate": {"wells": {"a": 1}}, "labels": [".", "", None]},
    ],
    ids=["axes", "omero", "lists"],
)
@pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")
def test_faulty_metadata_still_gives_a_picture(attributes):
    zarr.create_group("a.zarr", attributes=attributes)
    stored(noise((32, 32)), "a.zarr/0")
    assert drawn("a.zarr", size=16).shape == (16, 16)


def test_every_public_hierarchy_gives_a_picture(shared):
    for line in (shared / "corpus/groups.jsonl").read_text().splitlines():
        assert drawn(shared / "corpus" / json.loads(line)["path"], size=64).size > 0


def test_a_slice_reads_only_its_chunks_and_a_large_picture_keeps_to_the_limit():
    array = hr.create("a.zarr", shape=(4, 4096, 4096), dtype="u1", chunks=(1, 512, 512))
    array[2] = noise((4096,), "u1")
    stats, peak = cli_process.measured("preview a.zarr a.png --size 4096 --memory 96MiB")
    assert stats["bytes_decoded"] == 16 * MIB and peak <= 96 * MIB
    with Image.open("a.png") as picture:
        assert picture.size == (2048, 2048)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("a.zarr a.tif", 2, "ends in .png"),
        ("a.zarr absent/a.png", 1, "folder does not exist"),
        ("tiff.png tiff.png", 2, "is the source"),
        ("a.zarr old.png --select 99", 1, "outside axis 0"),
        ("a.zarr old.png --select 3:3", 2, "nothing to draw"),
        ("a.zarr old.png --size 0", 2, "size"),
        ("a.zarr old.png --project min", 2, "max or mean"),
        ("a.zarr old.png --project mean --labels", 2, "no mean"),
        ("a.zarr old.png --memory 1MiB", 1, "needs at least"),
        ("complex.npy old.png", 1, "complex128"),
        ("broken.zarr old.png", 1, "broken.zarr/c/0/0"),
    ],
)
def test_a_refusal_changes_nothing(arguments, status, cause):
    shutil.copytree(stored(noise((8, 8))), "broken.zarr")
    Path("broken.zarr/c/0/0").write_bytes(b"broken")
    Path("old.png").write_bytes(b"old")
    tifffile.imwrite("tiff.png", noise((8, 8)))
    np.save("complex.npy", np.ones((2, 2), complex))
    assert cause in refused(f"preview {arguments}", status)


def test_python_writes_what_it_returns():
    Path("a.png").write_bytes(b"old")
    made = hr.preview(stored(noise((8, 9))), Path("a.png"))
    assert Path("a.png").read_bytes() == made.png == made._repr_png_()
    assert (made.width, made.height) == (9, 8) and made.stats.bytes_decoded > 0
