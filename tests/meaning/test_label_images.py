"""A copy into the "labels" group of an image becomes a label image of that image."""

import itertools
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaozarrs
import zarr

import headrace as hr
from cli_process import refused, run
from ome_stores import (
    assert_models_accept,
    attributes_of,
    convert,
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
CELLS = IMAGE / "labels/cells"
SHAPE = (3, 2, 4, 21, 30)


def image_in(version="0.4", shape=SHAPE, paths=("0", "1", "2")):
    first = IMAGE if version == "0.4" else "v2.zarr"
    write_image(first, "tczyx", shape, paths, scale=[60.0, 1.0, 2.0, 0.5, 0.5])
    if first != IMAGE:
        hr.copy(first, IMAGE, format="zarr3", ome_version=version)


def entry_of(path):
    return ome_of(path)["multiscales"][0]


def axes_of(path):
    return "".join(axis["name"] for axis in entry_of(path)["axes"])


def scales_of(path):
    return [level["coordinateTransformations"][0]["scale"] for level in entry_of(path)["datasets"]]


def assert_valid():
    yaozarrs.validate_zarr_store(str(IMAGE))
    assert_models_accept(IMAGE)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("options", [{"labels": True}, {}, {"pyramid": 1, "labels": True}])
def test_a_label_takes_the_version_axes_and_levels_of_its_image(version, options):
    image_in(version)
    values = ramp((3, 1, 4, 21, 30), "u4")
    warned = convert(values, CELLS, **options)
    assert ["it gets 3 and not 1" in text for text in warned] == [True] * ("pyramid" in options)
    assert_valid()
    assert ome_of(IMAGE / "labels")["labels"] == ["cells"]
    assert ome_of(CELLS)["image-label"]["source"] == {"image": "../../"}
    for key in ("axes", "datasets"):
        assert entry_of(CELLS)[key] == entry_of(IMAGE)[key]
    assert_pyramid(CELLS, values, 3, labels=True)


def test_in_version_0_6():
    import ngff_zarr
    from ome_zarr_models import v06

    image_in("0.6")
    hr.copy(ramp(SHAPE[2:]), CELLS, labels=True)
    assert (
        ome_of(CELLS)["version"] == ome_of(IMAGE / "labels")["version"] == ome_of(IMAGE)["version"]
    )
    v06.Image.from_zarr(zarr.open_group(IMAGE, mode="r"))
    assert ngff_zarr.from_ngff_zarr(str(CELLS)).images[1].scale == {"z": 2, "y": 1, "x": 1}


@pytest.mark.parametrize(
    ("shape", "dims", "axes"),
    [
        ((4, 21, 30), None, "zyx"),
        ((3, 4, 21, 30), None, "tzyx"),
        ((2, 4, 21, 30), None, "czyx"),
        ((1, 1, 1, 4, 21, 30), None, "tczyx"),
        ((30, 21, 4, 3), "XYZT", "tzyx"),
        ((4, 21, 30), ("plane", "row", "column"), "zyx"),
    ],
)
def test_axes_match_by_name_or_else_by_shape(shape, dims, axes):
    image_in()
    values = ramp(shape)
    zarr.create_array("a.zarr", data=values, dimension_names=dims and list(dims))
    hr.copy("a.zarr", CELLS, labels=True)
    assert_valid()
    assert axes_of(CELLS) == axes
    assert scales_of(CELLS) == [[s["tczyx".index(a)] for a in axes] for s in scales_of(IMAGE)]
    expected = values.T if dims == "XYZT" else values.reshape(shape[-len(axes) :])
    assert_pyramid(CELLS, expected, 3, labels=True)


def test_an_axis_that_fits_time_and_channels_is_time_unless_it_is_named():
    image_in(shape=(2, 2, 4, 8, 8))
    (warning,) = convert(ramp((2, 4, 8, 8)), CELLS, labels=True)
    assert "--dims" in warning and axes_of(CELLS) == "tzyx"
    assert convert(ramp((2, 4, 8, 8)), CELLS, labels=True, dims="czyx", overwrite=True) == []
    assert axes_of(CELLS) == "czyx"


def test_labels_of_a_coarser_level():
    image_in()
    hr.copy(ramp((4, 11, 15)), CELLS, labels=True)
    assert_valid()
    assert scales_of(CELLS) == [[2, 1, 1], [2, 2, 2], [2, 4, 4]]
    assert_pyramid(CELLS, ramp((4, 11, 15)), 3, labels=True)


@pytest.mark.parametrize(
    ("extents", "factors", "made"),
    [
        ([75, 37, 18, 9], [1, 2, 4, 8], None),
        ([75, 19, 5], [1, 4, 16], None),
        ([75, 25], [1, 3], None),
        ([75, 30], [1, 2.5], ([75, 38], [1, 2])),
    ],
)
def test_levels_that_round_down_or_have_other_factors(extents, factors, made):
    entry = multiscale("yx", (75, 75), [str(level) for level in range(len(extents))])
    for level, factor in zip(entry["datasets"], factors, strict=True):
        level["coordinateTransformations"][0]["scale"] = [factor, factor]
    group = new_group(IMAGE, {"multiscales": [entry]})
    for level, extent in enumerate(extents):
        group.create_array(str(level), shape=(extent, extent), dtype="u1")
    values = np.arange(75 * 75, dtype="u2").reshape(75, 75)
    hr.copy(values, CELLS, labels=True)
    assert_valid()
    extents, factors = made or (extents, factors)
    assert scales_of(CELLS) == [[factor, factor] for factor in factors]
    for level, extent, factor in zip(levels_of(CELLS), extents, factors, strict=True):
        # Each value says where it comes from, which must be within the block that it stands for.
        assert np.array_equal(
            np.stack(np.divmod(level, 75)) // factor, np.indices((extent, extent))
        )


def test_from_a_tiff_a_mask_dask_and_xarray():
    import dask.array as da
    import xarray as xr

    image_in("0.5")
    values = ramp(SHAPE[2:])
    tifffile.imwrite("a.tif", values, imagej=True, resolution=(9, 9), metadata={"axes": "ZYX"})
    sources = {
        "tiff": "a.tif",
        "mask": values > 99,
        "dask": da.from_array(values, chunks=9),
        "xarray": xr.DataArray(values.T, dims=("x", "y", "z")),
    }
    for name, source in sources.items():
        hr.copy(source, IMAGE / "labels" / name, labels=name != "xarray")
        expected = (values > 99).astype("u1") if name == "mask" else values
        assert_pyramid(IMAGE / "labels" / name, expected, 3, labels=True)
        assert scales_of(IMAGE / "labels" / name)[0] == [2, 0.5, 0.5]
    assert ome_of(IMAGE / "labels")["labels"] == list(sources)
    assert_valid()


@pytest.mark.parametrize("paths", [("s0",), ("0", "1", "2")])
def test_a_label_image_keeps_its_colours_and_the_levels_that_fit(paths):
    image_in("0.5")
    write_label(Path("other.zarr"), "zyx", SHAPE[2:], paths)
    source = Path("other.zarr/labels/cells")
    zarr.open_group(source).attrs["note"] = "mine"
    hr.copy(source, CELLS)
    assert_valid()
    assert ome_of(CELLS)["image-label"]["colors"] == ome_of(source)["image-label"]["colors"]
    assert attributes_of(CELLS)["note"] == "mine" and scales_of(CELLS)[2] == [2, 2, 2]
    assert len(levels_of(CELLS)) == 3
    for copied, original in zip(levels_of(CELLS), levels_of(source), strict=False):
        assert np.array_equal(copied, original)


def test_many_writers_parts_and_an_overwrite_keep_every_label_listed():
    image_in("0.5")
    np.save("a.npy", ramp(SHAPE[2:]))
    names = ["cells", "b", "c", "nested/d"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: hr.copy("a.npy", IMAGE / "labels" / name, labels=True), names))
    for part in range(2):
        assert sorted(ome_of(IMAGE / "labels")["labels"]) == sorted(names)
        hr.copy("a.npy", IMAGE / "labels/parts", labels=True, chunks=(2, 8, 8), part=(part, 2))
    hr.copy(ramp(SHAPE[2:], "u1"), CELLS, labels=True, overwrite=True)
    assert sorted(ome_of(IMAGE / "labels")["labels"]) == sorted([*names, "parts"])
    yaozarrs.validate_zarr_store(str(IMAGE))


@pytest.mark.parametrize(
    ("values", "arguments", "message"),
    [
        (np.ones((4, 21, 31), "u1"), "labels/cells --labels", "fits no level"),
        (np.ones((21, 30), "u1"), "labels/cells", "fits no level"),
        (np.ones((4, 21, 30), "f4"), "labels/cells", "needs integers"),
        (np.ones((4, 21, 30), "u1"), "labels/cells --labels --shards auto", "like its image"),
        (np.ones((4, 21, 30), "u1"), "labels --labels", "labels/cells"),
    ],
)
def test_what_would_make_the_image_invalid_is_refused(values, arguments, message):
    image_in(paths=("0",))
    np.save("a.npy", values)
    assert message in refused(f"copy a.npy i.zarr/{arguments}", 2)


def test_a_label_is_listed_only_when_complete_and_a_rerun_lists_it(simulating):
    write_image("original.zarr", "yx", (8, 8))
    zarr.consolidate_metadata("original.zarr")
    np.save("a.npy", ramp((8, 8)))
    for change in itertools.count(1):
        shutil.copytree("original.zarr", IMAGE)
        arguments = "copy a.npy i.zarr/labels/cells --labels --no-sync --threads 1"
        status = run(arguments, None, env=simulating(f"kill={change}")).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        if (IMAGE / "labels/.zgroup").exists():
            assert ome_of(IMAGE / "labels")["labels"] == ["cells"]
            assert_pyramid(CELLS, ramp((8, 8)), 2, labels=True)
        with suppress(hr.AlreadyExistsError):  # It was killed after its last step.
            hr.copy("a.npy", CELLS, labels=True)
        group = zarr.open_consolidated(IMAGE, mode="r")
        assert group["labels"].attrs["labels"] == ["cells"] and group["labels/cells/1"].shape == (
            4,
            4,
        )
        shutil.rmtree(IMAGE)
    assert change > 8
