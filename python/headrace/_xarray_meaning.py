"""Converts between xarray's coordinates and the attributes that place an array stored by itself.

Indexing keeps coordinates right and leaves attributes as they are. So the backend turns such
attributes into coordinates, and a copy makes them anew from the coordinates.
"""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from . import _native
from ._array import Array
from .errors import HeadraceWarning

_GRID_MAPPING = "spatial_ref"
# The attributes that hold for any selection of the values.
_OF_THE_VALUES = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "units")
_OF_CATEGORIES = ("flag_values", "flag_masks", "flag_meanings", "palette", "categorical")
# As in the library: no coordinate may be off by more than this part of a step.
_SPACING_TOLERANCE = 0.01


def take_coordinates(array: Array, variable: xr.Variable) -> dict[str, xr.Variable]:
    """The coordinates of an array that is opened by itself. `variable` is not yet decoded."""
    found: dict[str, xr.Variable] = {}
    axes = _native.coordinates_of(array._handle)
    for dim, extent, (step, origin, unit, names) in zip(
        variable.dims, variable.shape, axes, strict=False
    ):
        if names:
            found[str(dim)] = xr.Variable((dim,), np.array(names))
        elif step is not None:
            units = {"units": unit} if unit else {}
            found[str(dim)] = xr.Variable((dim,), origin + step * np.arange(extent), units)
    attrs = variable.attrs
    transform: Any = attrs.get("transform")
    if isinstance(attrs.get("crs"), str) and np.shape(transform) in ((), (6,), (9,)):
        crs = attrs.pop("crs")
        mapping = {"spatial_ref": crs} | ({"crs_wkt": crs} if "[" in crs else {})
        if np.shape(transform):
            a, b, c, d, e, f = attrs.pop("transform")[:6]
            mapping["GeoTransform"] = " ".join(repr(float(n)) for n in (c, a, b, f, d, e))
        found[_GRID_MAPPING] = xr.Variable((), 0, mapping)
        attrs["grid_mapping"] = attrs["coordinates"] = _GRID_MAPPING
    return found


def meaning_attributes(source: xr.DataArray) -> dict[str, Any]:
    """The attributes that say what the values mean, for a copy that cannot hold coordinates."""
    attrs = {
        key: source.attrs[key] for key in _OF_THE_VALUES + _OF_CATEGORIES if key in source.attrs
    }
    if isinstance(source.name, str):
        attrs["name"] = source.name
    places: dict[str, tuple[float, float, str]] = {}
    for dim in source.dims:
        if dim not in source.coords:
            continue
        coordinate = source.coords[dim]
        if _native.is_channel_axis(str(dim)):
            attrs["channels"] = [{"name": str(name)} for name in coordinate.values]
        elif place := _place_of(coordinate):
            places[str(dim)] = place
        elif coordinate.size > 1:
            message = (
                f"the coordinates of {dim} are not evenly spaced numbers, so they are left out"
            )
            warnings.warn(message, HeadraceWarning, stacklevel=2)
    mapping = source.encoding.get("grid_mapping") or source.attrs.get("grid_mapping", _GRID_MAPPING)
    stated = source.coords[mapping].attrs if mapping in source.coords else {}
    if crs := stated.get("crs_wkt") or stated.get("spatial_ref"):
        attrs["crs"] = crs
        if places.keys() >= {"y", "x"}:
            (height, top, _), (width, left, _) = places.pop("y"), places.pop("x")
            attrs["transform"] = [width, 0, left - width / 2, 0, height, top - height / 2]
    for dim, (step, origin, unit) in places.items():
        attrs.setdefault("voxel_size", {})[dim] = {"size": step, "unit": unit}
        attrs.setdefault("position", {})[dim] = {"value": origin, "unit": unit}
    return attrs


def _place_of(coordinate: xr.DataArray) -> tuple[float, float, str] | None:
    """The step, the origin and their unit, if the values are evenly spaced."""
    values, unit = coordinate.values, str(coordinate.attrs.get("units", ""))
    if values.size < 2 or values.dtype.kind not in "iufMm":
        return None
    if values.dtype.kind in "Mm":
        first = values[0] if values.dtype.kind == "M" else np.timedelta64(0, "s")
        values, unit = (values - first) / np.timedelta64(1, "s"), "second"
    values = values.astype(float)
    even, step = np.linspace(values[0], values[-1], values.size, retstep=True)
    if not step or not np.all(abs(values - even) <= _SPACING_TOLERANCE * abs(step)):
        return None
    return float(step), float(values[0]), unit
