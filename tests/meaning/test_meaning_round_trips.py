"""Random meanings go through every pair of conventions and back.

Each convention is written and read here as its own tools do it, without headrace's model. Every
part of a meaning must survive, except in a .npy file, where a warning must say what is left out.
"""

import dataclasses
import itertools
import json
import random
import warnings

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
import zarr

import headrace as hr
from ome_stores import convert, ramp

METERS = {"nanometer": 1e-9, "nm": 1e-9, "micrometer": 1e-6, "um": 1e-6, "µm": 1e-6}
METERS |= {"millimeter": 1e-3, "mm": 1e-3, "meter": 1, "m": 1}


@dataclasses.dataclass
class Meaning:
    """A part that is None is not stated. Steps and origins are in metres, for the spatial axes."""

    axes: str
    shape: tuple
    steps: list | None = None
    origins: list | None = None
    name: str | None = None
    channels: list | None = None
    colors: list | None = None
    missing: int | None = None
    packing: tuple | None = None
    crs: str | None = None

    def only(self, *parts):
        return Meaning(self.axes, self.shape, **{part: getattr(self, part) for part in parts})

    def per_axis(self, spatial, other):
        return [other] * (len(self.axes) - len(spatial)) + list(spatial)


def random_meaning(rng, axes):
    shape = tuple(rng.randint(2, 3) if axis in "tc" else rng.randint(5, 9) for axis in axes)
    spatial = [axis for axis in axes if axis in "zyx"]
    channels = shape[axes.index("c")] if "c" in axes else 1
    words = ["DAPI", "GFP <a&b>", 'say "hi"', "β-tubulin", "Cy5: far"]
    return Meaning(
        axes,
        shape,
        steps=[rng.choice([0.125, 0.25, 2, 5]) * 1e-6 for _ in spatial],
        origins=[rng.randint(-500, 500) * 1e-6 for _ in spatial],
        name=rng.choice(words),
        channels=rng.sample(words, channels),
        colors=[f"{rng.getrandbits(24):06X}" for _ in range(channels)],
        missing=rng.choice([0, 7, 65535]),
        packing=(rng.choice([0.01, 2.5]), rng.choice([-3.0, 273.15]), rng.choice(["K", "m s-1"])),
        crs=rng.choice(["EPSG:32633", "EPSG:3857"]),
    )


def cf_attributes(meaning):
    scale, offset, units = meaning.packing
    return {"scale_factor": scale, "add_offset": offset, "units": units}


def microns(lengths):
    return [length * 1e6 for length in lengths]


def write_ome_tiff(path, m):
    spatial = m.axes.lstrip("tc").upper()
    planes = int(np.prod(m.shape[:-2]))
    colors = [int(np.uint32(int(color + "FF", 16)).view("i4")) for color in m.colors]
    metadata = {"axes": m.axes.upper(), "Name": m.name, "Plane": {}}
    metadata["Channel"] = {"Name": m.channels, "Color": colors}
    for axis, step, origin in zip(spatial, microns(m.steps), microns(m.origins), strict=True):
        metadata[f"PhysicalSize{axis}"] = step
        metadata["Plane"][f"Position{axis}"] = [origin] * planes
        metadata["Plane"][f"Position{axis}Unit"] = ["µm"] * planes
    path = path.with_suffix(".ome.tif")
    tifffile.imwrite(path, ramp(m.shape), photometric="minisblack", metadata=metadata)
    return path, m.only("steps", "origins", "name", "channels", "colors")


def write_imagej(path, m):
    steps = microns(m.steps)
    order = sorted(range(len(m.axes)), key=lambda at: "tzcyx".index(m.axes[at]))
    metadata = {"axes": "".join(m.axes[at] for at in order).upper(), "unit": "um"}
    metadata |= {"spacing": steps[0]} if "z" in m.axes else {}
    values, resolution = ramp(m.shape).transpose(order), (1 / steps[-1], 1 / steps[-2])
    path = path.with_suffix(".tif")
    tifffile.imwrite(path, values, imagej=True, resolution=resolution, metadata=metadata)
    return path, m.only("steps")


def write_geotiff(path, m):
    (height, width), (top, left) = microns(m.steps), microns(m.origins)
    profile = {"driver": "GTiff", "count": 1, "height": m.shape[0], "width": m.shape[1]}
    profile |= {"dtype": "uint16", "nodata": m.missing, "crs": m.crs}
    transform = rasterio.Affine(width, 0, left, 0, -height, top)
    with rasterio.open(path.with_suffix(".tif"), "w", transform=transform, **profile) as file:
        file.write(ramp(m.shape), 1)
        file.scales, file.offsets, file.units = ([part] for part in m.packing)
    stated = m.only("missing", "packing", "crs")
    stated.steps, stated.origins = [-height, width], [top - height / 2, left + width / 2]
    return path.with_suffix(".tif"), stated


def write_ome_zarr(path, m):
    group = zarr.create_group(path, zarr_format=3)
    group.create_array("0", data=ramp(m.shape), dimension_names=list(m.axes))
    others = {"t": {"type": "time"}, "c": {"type": "channel"}}
    space = {"type": "space", "unit": "micrometer"}
    steps = [
        {"type": "scale", "scale": m.per_axis(microns(m.steps), 1)},
        {"type": "translation", "translation": m.per_axis(microns(m.origins), 0)},
    ]
    window = {"min": 0, "max": 9, "start": 0, "end": 9}
    image = {"name": m.name, "axes": [{"name": a, **others.get(a, space)} for a in m.axes]}
    image["datasets"] = [{"path": "0", "coordinateTransformations": steps}]
    channels = [
        {"label": label, "color": color, "window": window}
        for label, color in zip(m.channels, m.colors, strict=True)
    ]
    group.attrs["ome"] = {"version": "0.5", "multiscales": [image], "omero": {"channels": channels}}
    return path / "0", m.only("steps", "origins", "name", "channels", "colors")


def write_n5(path, m):
    path = path.with_suffix(".n5")
    hr.create(path, m.shape, "u2", dims=list(m.axes))[...] = ramp(m.shape)
    document = json.loads((path / "attributes.json").read_text())
    document["resolution"] = m.per_axis([step * 1e9 for step in m.steps], 1)[::-1]
    document["offset"] = m.per_axis([origin * 1e9 for origin in m.origins], 0)[::-1]
    document["units"] = m.per_axis(["nm"] * len(m.steps), "")[::-1]
    (path / "attributes.json").write_text(json.dumps(document))
    return path, m.only("steps", "origins")


def write_hdf5(path, m):
    with h5py.File(path.with_suffix(".h5"), "w") as file:
        data = file.create_dataset("data", data=ramp(m.shape))
        data.attrs["axistags"] = json.dumps({"axes": [{"key": axis} for axis in m.axes]})
        data.attrs["element_size_um"] = microns(m.steps)
    return path.with_suffix(".h5") / "data", m.only("steps")


def write_netcdf(path, m):
    with netCDF4.Dataset(path.with_suffix(".nc"), "w") as file:
        for axis, extent in zip(m.axes, m.shape, strict=True):
            file.createDimension(axis, extent)
        variable = file.createVariable("v", "u2", tuple(m.axes), fill_value=m.missing)
        variable[...] = ramp(m.shape)
        variable.setncatts(cf_attributes(m))
    return path.with_suffix(".nc") / "v", m.only("missing", "packing")


def write_cf_zarr2(path, m):
    dataset = xr.Dataset({"v": (tuple(m.axes), ramp(m.shape), cf_attributes(m))})
    dataset.v.encoding["_FillValue"] = m.missing
    dataset.to_zarr(path, zarr_format=2, consolidated=False)
    return path / "v", m.only("missing", "packing")


def write_data_array(path, m):
    spatial = zip(m.axes.lstrip("tc"), m.steps, m.origins, strict=True)
    sizes = dict(zip(m.axes, m.shape, strict=True))
    coords = {
        axis: (axis, (origin + step * np.arange(sizes[axis])) * 1e3, {"units": "mm"})
        for axis, step, origin in spatial
    }
    coords |= {"c": m.channels} if "c" in m.axes else {}
    stated = m.only("steps", "origins", "name", *["channels"] * ("c" in m.axes))
    source = xr.DataArray(ramp(m.shape), coords, tuple(m.axes), m.name)
    # Only an image has a place for the coordinates of one array.
    assert convert(source, path, pyramid=1) == []
    return path / "0", stated


SOURCES = [write_ome_tiff, write_imagej, write_geotiff, write_ome_zarr, write_n5, write_hdf5]
SOURCES += [write_netcdf, write_cf_zarr2, write_data_array]


def to_image(version):
    def copy(source, path):
        return convert(source, path, pyramid=1, ome_version=version), path / "0"

    return copy


def to_array(format, name="a"):
    def copy(source, path):
        return convert(source, path / name, format=format), path / name

    return copy


def to_variable(version):
    def copy(source, path):
        zarr.create_group(path, zarr_format=version)
        return convert(source, path / "v"), path / "v"

    return copy


DESTINATIONS = {
    "OME-Zarr 0.4": to_image("0.4"),
    "OME-Zarr 0.5": to_image("0.5"),
    "OME-Zarr 0.6": to_image("0.6"),
    "Zarr v3": to_array("zarr3"),
    "Zarr v2": to_array("zarr2"),
    "N5": to_array("n5"),
    "CF in Zarr v3": to_variable(3),
    "CF in Zarr v2": to_variable(2),
    ".npy": to_array("npy", "a.npy"),
}


def read_image(path):
    """The meaning of an OME-Zarr 0.5 image, and of its full resolution as xarray decodes it."""
    group = zarr.open_group(path, mode="r")
    ome, attrs = group.attrs["ome"], group["0"].attrs
    image = ome["multiscales"][0]
    found = Meaning("".join(axis["name"] for axis in image["axes"]), group["0"].shape)
    steps = {step["type"]: step for step in image["datasets"][0]["coordinateTransformations"]}
    spatial = [(at, METERS.get(a.get("unit"))) for at, a in enumerate(image["axes"]) if "unit" in a]
    shift = steps.get("translation", {"translation": [0] * 5})["translation"]
    if spatial:
        found.steps = [steps["scale"]["scale"][at] * size for at, size in spatial]
        found.origins = [shift[at] * size for at, size in spatial]
    if "transform" in attrs:
        transform = rasterio.Affine(*attrs["transform"])
        found.steps, found.origins = [transform.e, transform.a], (transform @ (0.5, 0.5))[::-1]
    found.name, found.crs = image["name"], attrs.get("crs")
    found.channels = [channel["label"] for channel in ome["omero"]["channels"]]
    found.colors = [channel["color"] for channel in ome["omero"]["channels"]]
    with warnings.catch_warnings(action="ignore"):
        variable = xr.open_zarr(path, consolidated=False, chunks=None)["0"]
    found.missing = variable.encoding.get("_FillValue")
    if "scale_factor" in variable.encoding:
        encoding = variable.encoding
        found.packing = encoding["scale_factor"], encoding["add_offset"], attrs.get("units")
    return found


def assert_survives(stated, found):
    for part, value in dataclasses.asdict(stated).items():
        if value is not None:
            numbers = part in ("steps", "origins")
            assert getattr(found, part) == (pytest.approx(value) if numbers else value), part


@pytest.mark.parametrize("write", SOURCES)
def test_each_part_survives_every_pair_of_conventions(tmp_path, write):
    rng = random.Random(write.__name__)
    pairs = [*itertools.product(DESTINATIONS, repeat=2)]
    for number, (first, second) in enumerate(pairs[SOURCES.index(write) % 3 :: 3]):
        # Together, three sources cover every pair, and each source meets every convention.
        axes = "yx" if write is write_geotiff else rng.choice(["yx", "cyx", "zyx", "czyx", "tczyx"])
        folder = tmp_path / str(number)
        folder.mkdir()
        source, stated = write(folder / "source", random_meaning(rng, axes))
        for step, name in enumerate([first, second, first]):
            said, source = DESTINATIONS[name](source, folder / str(step))
            if name == ".npy":
                assert any("has no dimension names" in text for text in said)
                assert any("has no attributes" in text for text in said)
                break
        else:
            convert(source, folder / "last", pyramid=1, ome_version="0.5")
            assert_survives(stated, read_image(folder / "last"))
            assert np.array_equal(zarr.open_array(folder / "last/0"), ramp(stated.shape))
