"""CF-encodes a variable without ever changing a value by more than its packing rounds.

xarray's coders cast without looking, so a value that does not fit wraps around. Here every encoded
value is compared with its original. For a Dask array that happens in each block's task.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends.zarr import encode_zarr_variable
from xarray.coding.times import encode_cf_datetime, encode_cf_timedelta, infer_calendar_name
from xarray.conventions import decode_cf_variable
from xarray.core.common import contains_cftime_datetimes

from .errors import InvalidArgumentError

_SCALING = ("scale_factor", "add_offset")
_MISSING = ("_FillValue", "missing_value")
# The attributes that say how stored numbers stand for values.
PACKING_ATTRIBUTES = (*_SCALING, *_MISSING, "_Unsigned", "units", "calendar")

# The comparison works on this many values at a time, which bounds its temporary arrays.
_VALUES_PER_COMPARISON = 1 << 16
# cftime rounds to microseconds, so a time in floats may move by this fraction of its unit.
_TIME_ROUNDING = 1e-6
# Dates have the same names in the calendars of one value.
_CALENDARS = {
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "365_day": "noleap",
    "366_day": "all_leap",
}


def encode_variable(name: str, variable: xr.Variable) -> xr.Variable:
    """The variable as `to_zarr` would store it."""
    advice = "To store the values as they are, call .encoding.clear() on that variable."
    return _encode(name, variable, "its encoding", advice)


def encode_like(name: str, variable: xr.Variable, target: xr.Variable) -> xr.Variable:
    """The variable as the stored array `target`, which is not decoded, must hold it."""
    wanted, own = _packing_of(target.attrs), _packing_of(variable.attrs)
    has_numbers = target.dtype.kind in "iuf"
    if own and not (variable.dtype == target.dtype and _is_same_packing(own, wanted)):
        variable = decode_cf_variable(name, variable.copy(deep=False), concat_characters=False)
        is_packed = bool(own.keys() - {"units"})
    elif own.keys() - {"units"}:
        return variable
    else:
        is_packed = False
    is_time = _is_time(variable) and has_numbers and "units" in wanted
    _require_same_units(name, variable, wanted)
    has_gaps = variable.dtype.kind == "f" != target.dtype.kind and wanted.keys() & _MISSING
    if not has_numbers or not (
        is_packed or is_time or has_gaps or wanted.keys() & {*_SCALING, "_Unsigned"}
    ):
        return variable

    encoding = {"dtype": target.dtype, "calendar": "standard", **wanted}
    if "_FillValue" in encoding:
        encoding.pop("missing_value", None)  # xarray refuses two that differ.
    advice = "Copy all the data to a new array instead, after .drop_encoding()."
    bare = xr.Variable(variable.dims, variable.data, None, encoding)
    return _encode(name, bare, "the destination's encoding", advice, keep_units=True)


def _packing_of(attrs: Mapping[Hashable, Any]) -> dict[str, Any]:
    return {key: attrs[key] for key in PACKING_ATTRIBUTES if attrs.get(key) is not None}


def _is_same_packing(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return bool(xr.Variable((), 0, one).identical(xr.Variable((), 0, other)))


def _is_time(variable: xr.Variable) -> bool:
    return variable.dtype.kind in "mM" or contains_cftime_datetimes(variable)


def _require_same_units(name: str, variable: xr.Variable, wanted: Mapping[str, Any]) -> None:
    """Of a decoded variable. Times are converted to other units, but not to another calendar."""
    units = variable.attrs.get("units")
    if units is not None and wanted.get("units", units) != units:
        raise InvalidArgumentError(
            f"{name!r} has the units {units!r}, but the destination has {wanted['units']!r}."
            " Convert the values, and set their attribute units."
        )
    if variable.dtype.kind == "O" and _is_time(variable):
        own, theirs = infer_calendar_name(variable.data), wanted.get("calendar", "standard").lower()
        if _CALENDARS.get(own, own) != _CALENDARS.get(theirs, theirs):
            raise InvalidArgumentError(
                f"{name!r} has the calendar {own!r}, but the destination has {theirs!r}. Convert"
                " it with convert_calendar."
            )


def _encode(
    name: str, variable: xr.Variable, whose: str, advice: str, keep_units: bool = False
) -> xr.Variable:
    """Unless `keep_units`, times that are in memory get finer units if they need them."""
    variable = variable.to_base_variable()
    encoding = variable.encoding
    dtype = np.dtype(encoding.get("dtype", variable.dtype))
    if variable.dtype.kind == "O" and dtype.kind in "SU" and dtype.itemsize:
        del encoding["dtype"]  # It has the length of other strings, and would cut these.
    is_scaled = bool(encoding.keys() & _SCALING)
    is_cast = variable.dtype.kind in "biufc" and dtype.kind in "biufc" and dtype != variable.dtype
    if not (is_scaled or is_cast or _is_time(variable)):
        stored: xr.Variable = encode_zarr_variable(variable, name=name)
        return stored

    if not hasattr(variable.data, "dask"):
        variable = variable.copy(deep=False, data=variable.values)
    if is_scaled and variable.dtype.kind in "biu":
        variable = variable.copy(deep=False, data=variable.data.astype(float))
    refusal = _Refusal(name, whose, advice)
    if keep_units and isinstance(variable.data, np.ndarray):
        packer = _Packer(refusal, encoding, encoding, dtype)
        return variable.copy(deep=False, data=packer(variable.data))
    stored = _run_coders(variable, refusal)
    packer = _Packer(refusal, encoding, stored.attrs, stored.dtype)
    if isinstance(variable.data, np.ndarray):
        packer.check(variable.data, stored.values)
        return stored
    meta = np.empty((0,) * stored.ndim, stored.dtype)
    return stored.copy(deep=False, data=variable.data.map_blocks(packer, meta=meta))


@dataclass(frozen=True)
class _Refusal:
    """The words that all errors about one variable share."""

    name: str
    whose: str
    advice: str

    def error(self, cause: str) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"{self.name!r} does not fit {self.whose}: {cause}. {self.advice}"
        )


def _run_coders(variable: xr.Variable, refusal: _Refusal) -> xr.Variable:
    try:
        with np.errstate(all="ignore"):
            stored: xr.Variable = encode_zarr_variable(variable, name=refusal.name)
    except (ValueError, OverflowError) as error:
        raise refusal.error(str(error).rstrip(".")) from error
    return stored


class _Packer:
    """Encodes blocks of one variable. `attrs` and `dtype` are those of the stored array."""

    def __init__(
        self,
        refusal: _Refusal,
        encoding: Mapping[Hashable, Any],
        attrs: Mapping[Hashable, Any],
        dtype: np.dtype[Any],
    ) -> None:
        self._refusal = refusal
        self._dtype = dtype
        self._times = {key: attrs[key] for key in ("units", "calendar") if key in attrs}
        self._packing: dict[str, Any] = _packing_of(encoding) | self._times | {"dtype": dtype}

    def __call__(self, block: Any) -> NDArray[Any]:
        values = np.asarray(block)
        if values.dtype.kind in "mMO" and self._dtype.kind in "iu" and not self._is_scaled():
            # Or xarray would choose finer units for this block.
            numbers = self._as_numbers(values)
            self._require(values, ~(np.abs(numbers - np.rint(numbers)) > 0), "would be rounded")
        flat = xr.Variable(self._refusal.name, values.ravel(), None, self._packing)
        stored = _run_coders(flat, self._refusal).values.reshape(values.shape)
        self.check(values, stored)
        return stored

    def check(self, values: NDArray[Any], stored: NDArray[Any]) -> None:
        flags: Any = ["external_loop", "buffered", "zerosize_ok", "refs_ok"]
        with np.errstate(all="ignore"):
            for pair in np.nditer([values, stored], flags, buffersize=_VALUES_PER_COMPARISON):
                self._compare(*pair)

    def _compare(self, values: NDArray[Any], stored: NDArray[Any]) -> None:
        is_time = values.dtype.kind in "mMO"
        numbers = self._as_numbers(values)
        scale = np.asarray(self._packing.get("scale_factor", 1), float).item()
        offset = np.asarray(self._packing.get("add_offset", 0), float).item()
        missing = np.isnan(stored)
        if is_time and stored.dtype == np.int64:
            missing = stored == np.iinfo(np.int64).min  # That is NaT.
        if "_Unsigned" in self._packing and stored.dtype.kind in "iu":
            kind = "u" if str(self._packing["_Unsigned"]).lower() == "true" else "i"
            read_as = np.dtype(f"{kind}{stored.itemsize}")
        else:
            read_as = stored.dtype
        absent = np.isnan(numbers)
        for key in self._packing.keys() & _MISSING:
            fill = np.ravel(self._packing[key])
            missing |= np.isin(stored, fill) | np.isin(stored, fill.astype(stored.dtype))
            if not is_time:
                absent |= np.isin(numbers, fill)  # The values may mark their gaps themselves.
        self._require(values, missing | ~np.isnan(numbers), "needs a _FillValue")

        restored = stored.view(read_as).astype(np.result_type(read_as, float)) * scale + offset
        if stored.dtype.kind in "fc":
            step = _TIME_ROUNDING if is_time else np.finfo(stored.dtype).smallest_normal
        else:
            step = 0 if is_time and not self._is_scaled() else abs(scale)
        # xarray may scale in single precision.
        single = self._is_scaled() or (stored.dtype in ("f4", "c8") and not is_time)
        precision = np.finfo("f2" if stored.dtype == "f2" else "f4" if single else "f8").eps
        tolerance = step / 2 + 4 * float(precision) * (np.abs(numbers) + abs(offset))
        close = (np.abs(restored - numbers) <= tolerance) & np.isfinite(numbers)
        self._require(values, close | (restored == numbers) | (missing & absent), "would change")
        self._require(values, absent | ~missing, "would be taken for missing data")

    def _is_scaled(self) -> bool:
        return bool(self._packing.keys() & _SCALING)

    def _as_numbers(self, values: NDArray[Any]) -> NDArray[Any]:
        """In double precision, with times in the stored units."""
        if values.dtype.kind in "mMO" and "units" in self._times:
            encode: Any = encode_cf_timedelta if values.dtype.kind == "m" else encode_cf_datetime
            calendar = () if values.dtype.kind == "m" else (self._times.get("calendar"),)
            try:
                values = encode(values, self._times["units"], *calendar, np.dtype(float))[0]
            except (ValueError, OverflowError) as error:
                raise self._refusal.error(str(error).rstrip(".")) from error
        return np.asarray(values, complex if values.dtype.kind == "c" else float)

    def _require(self, values: NDArray[Any], holds: NDArray[np.bool_], otherwise: str) -> None:
        if not holds.all():
            packing = ", ".join(f"{key}={value}" for key, value in self._packing.items())
            raise self._refusal.error(f"with {packing}, the value {values[~holds][0]} {otherwise}")
