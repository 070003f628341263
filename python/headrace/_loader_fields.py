"""How a loader converts each array's samples."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._arguments import to_integer, to_shape, to_text
from ._types import to_code, to_dtype
from .errors import InvalidArgumentError, InvalidTypeError


@dataclass(frozen=True, kw_only=True, eq=False)
class Field:
    """What is done to one array's samples on their way into a batch, all in one pass.

    A value becomes `(value * scale - mean) / std`, computed in float32 unless `dtype` is float64.
    """

    axes: Sequence[int] | None = None
    """A sample's axes in their new order, as for `numpy.transpose`."""
    dtype: DTypeLike | None = None
    """By default the stored type, or float32 for integers that have a scale, a mean or a std."""
    scale: float | None = None
    mean: ArrayLike | None = None
    """One number, or one for each channel."""
    std: ArrayLike | None = None
    """Like `mean`."""
    channel_axis: int | None = None
    """Counted after `axes`. By default, the one axis that is as long as `mean` or `std`."""
    patch_axes: Sequence[int] | None = None
    """The axes of a stored sample along which patches are cut. By default the last ones."""
    path: str | None = None
    """Where the array is in each store. By default, the field's name."""


Fields: TypeAlias = Mapping[str, Field | None] | Iterable[str] | Field | None


class Column(NamedTuple):
    """A sample of one field, as it is stored and as it is delivered."""

    stored_code: str
    stored_shape: tuple[int, ...]
    code: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    channel_axis: int

    def as_stored(self) -> "Column":
        return self._replace(code=self.stored_code, shape=self.stored_shape)

    def to_array(self, values: Any, count: int) -> NDArray[Any]:
        """`values` are bytes, or a list of strings."""
        dtype, shape = to_dtype(self.code), (count, *self.shape)
        if isinstance(values, list):
            return np.array(values, dtype).reshape(shape)
        return np.ndarray(shape, dtype, values)


def to_fields(fields: Fields) -> dict[str, Field]:
    if fields is None or isinstance(fields, Field):
        field = fields or Field()
        return {"data": field if field.path is not None else Field(**{**vars(field), "path": ""})}
    if isinstance(fields, str):
        fields = [fields]
    if not isinstance(fields, Iterable):
        raise InvalidTypeError(f"fields must be a dict of Field, not {type(fields).__name__}")
    given = fields.items() if isinstance(fields, Mapping) else [(name, None) for name in fields]
    named = {}
    for name, each in given:
        if each is not None and not isinstance(each, Field):
            raise InvalidTypeError(f"the field {name!r} must be a Field, not {type(each).__name__}")
        named[to_text(name, "a field's name")] = each or Field()
    return named


def field_path(name: str, field: Field) -> str:
    return to_text(name if field.path is None else field.path, "a field's path").strip("/")


def to_numbers(value: ArrayLike | None, name: str) -> NDArray[np.float64]:
    try:
        numbers = np.asarray(() if value is None else value)
    except ValueError:
        raise InvalidArgumentError(f"{name} is not an array of numbers") from None
    if numbers.dtype.kind not in "fiu":
        raise InvalidTypeError(f"{name} takes real numbers, not {value!r}")
    if value is not None and numbers.size != max((1, *numbers.shape)):
        raise InvalidArgumentError(
            f"{name} has shape {numbers.shape}. Give one number, or one for each channel."
        )
    return numbers.astype(np.float64)


def to_native(name: str, field: Field) -> _native.LoaderField:
    scale = to_numbers(1 if field.scale is None else field.scale, "scale")
    if scale.size != 1:
        raise InvalidArgumentError("scale is one number. Use std for one for each channel.")
    mean, std = to_numbers(field.mean, "mean"), to_numbers(field.std, "std")
    # A shape such as (3, 1, 1) names its axis, as it would in NumPy.
    axes = {int(np.argmax(n.shape)) - n.ndim for n in (mean, std) if n.ndim > 1 and n.size > 1}
    if field.channel_axis is not None:
        axes = {to_integer(field.channel_axis, "channel_axis", bits=32)}
    if len(axes) > 1:
        raise InvalidArgumentError(f"the mean and std of {name!r} lie along different axes")
    dtype = field.dtype
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if field.scale is not None and scale.item() == 1 and dtype is None and mean.size == 0:
        # A scale of 1 must give floats as any other does, but the library takes it for no scale.
        mean = np.zeros(1)
    return _native.LoaderField(
        name,
        os.fsencode(field_path(name, field)),
        None if field.axes is None else to_shape(field.axes, "axes"),
        None if dtype is None else to_code(dtype),
        scale.item(),
        mean.ravel().tolist(),
        std.ravel().tolist(),
        axes.pop() if axes else None,
        None if field.patch_axes is None else to_shape(field.patch_axes, "patch_axes"),
    )
