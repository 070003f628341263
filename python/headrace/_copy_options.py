"""The keyword arguments of `copy` and `plan`, and their conversion to what the extension takes."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arguments import (
    Blocking,
    Codec,
    ShapeLike,
    Size,
    to_integer,
    to_layout,
    to_shape,
    to_text,
    to_texts,
)
from ._index import NamedSelection, Selection, to_picks
from ._location import PathOrUrl, StorageOptions
from ._progress import ProgressListener
from ._run import to_limits
from ._types import to_code
from .errors import InvalidArgumentError, InvalidTypeError

VoxelSize = str | float | Sequence[float | str] | Mapping[str, float | str]


class CopyOptions(TypedDict, total=False):
    """The keyword arguments of `copy` and `plan`."""

    chunks: Blocking
    shards: Blocking
    codec: Codec
    checksum: bool
    format: str | None
    concat: str | int | None
    stack: str | None
    variables: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    select: Selection | NamedSelection
    unpack: bool
    dtype: DTypeLike | None
    at: ShapeLike | Mapping[str, int] | None
    append: str | int | None
    pyramid: Literal["auto"] | int | None
    voxel_size: VoxelSize | None
    labels: bool
    dims: str | Sequence[str] | None
    channels: str | Sequence[str] | None
    series: Literal["all"] | int | None
    ome_version: str | float | None
    overwrite: bool
    verify: bool
    part: tuple[int, int] | str | None
    executor: Any
    memory: Size | None
    threads: int | None
    scratch: PathOrUrl | None
    sync: bool | None
    progress: bool | ProgressListener | None
    trace: PathOrUrl | None
    src_options: StorageOptions | None
    dst_options: StorageOptions | None


# These make a view of the source.
VIEW_OPTIONS = ("concat", "stack", "variables", "exclude", "select", "unpack", "dtype")


def asks_for_view(options: CopyOptions) -> bool:
    """An append, or an offset by name, also does: it converts the values for the destination."""
    asked = (options.get(name) for name in (*VIEW_OPTIONS, "append"))
    return isinstance(options.get("at"), Mapping) or any(
        value is not None and value is not ... and value is not False for value in asked
    )


def check_option_names(options: CopyOptions) -> None:
    if unknown := options.keys() - CopyOptions.__optional_keys__:
        near = difflib.get_close_matches(min(unknown), CopyOptions.__optional_keys__, n=1)
        hint = f". Did you mean {near[0]!r}?" if near else ""
        raise InvalidTypeError(f"unexpected keyword argument {min(unknown)!r}{hint}")


def copy_limits(options: CopyOptions) -> _native.Limits:
    return to_limits(
        options.get("memory"), options.get("threads"), options.get("sync"), options.get("scratch")
    )


def native_options(options: CopyOptions) -> _native.CopyOptions:
    native = _native.CopyOptions()
    native.layout = to_layout(
        options.get("format"),
        options.get("chunks", "keep"),
        options.get("shards", "keep"),
        options.get("codec", "keep"),
        options.get("checksum", True),
    )
    native.select(*to_picks(options.get("select")))
    if isinstance(at := options.get("at"), Mapping):
        if not at:
            raise InvalidArgumentError("at names no axis. Give an offset such as {'time': 24}.")
        native.at_by_name = [
            (to_text(axis, "an axis"), to_integer(n, "at")) for axis, n in at.items()
        ]
    elif at is not None:
        native.at = to_shape(at, "at")
    if (dtype := options.get("dtype")) is not None:
        native.cast_to(to_code(dtype))
    if (variables := options.get("variables")) is not None and not len(variables):
        raise InvalidArgumentError("variables is empty. Leave it out to copy them all.")
    native.pyramid = to_pyramid(options)
    native.part = _to_part(options.get("part"))
    for name in ("overwrite", "verify", "unpack"):
        setattr(native, name, bool(options.get(name)))
    for name in ("dims", "channels", "variables", "exclude"):
        setattr(native, name, to_texts(options.get(name), name))
    for name in ("series", "ome_version"):
        setattr(native, name, _to_word(options.get(name), name))
    for name in ("concat", "stack", "append"):
        setattr(native, name, _to_axis(options.get(name), name))
    return native


def _to_axis(axis: object, what: str) -> str:
    if axis is None:
        return ""
    if isinstance(axis, bool) or axis == "" or not isinstance(axis, str | int | np.integer):
        raise InvalidTypeError(f"{what} takes an axis, such as 'time' or 0, not {axis!r}")
    return to_text(str(axis), what)


def to_pyramid(options: CopyOptions) -> _native.Pyramid | None:
    levels: object = options.get("pyramid")
    size, labels = options.get("voxel_size"), bool(options.get("labels"))
    if labels and levels is None:
        levels = "auto"
    if levels is None or levels is False:
        if size is not None or labels:
            raise InvalidArgumentError(f"{'labels' if labels else 'voxel_size'} needs a pyramid")
        return None
    return _native.Pyramid(
        None if levels is True else to_level_count(levels, "pyramid"),
        "" if size is None else _voxel_size_text(size),
        labels,
    )


def to_level_count(levels: object, name: str) -> int | None:
    """None stands for "auto"."""
    if isinstance(levels, str) and levels.lower() == "auto":
        return None
    return to_integer(levels, f"{name}, unless it is 'auto',", bits=32)


def _voxel_size_text(size: VoxelSize) -> str:
    if isinstance(size, Mapping):
        size = [f"{axis}={extent}" for axis, extent in size.items()]
    if isinstance(size, str | float | int | np.generic):
        return to_text(str(size), "voxel_size")
    return to_text(",".join(map(str, size)), "voxel_size")


def _to_word(value: object, what: str) -> str:
    return "" if value is None else to_text(str(value), what)


def _to_part(part: tuple[int, int] | str | None) -> _native.Part | None:
    if part is None:
        return None
    if isinstance(part, str):
        return _native.Part.parse(to_text(part, "part"))
    numbers = to_shape(part, "part")
    if len(numbers) != 2:
        raise InvalidArgumentError(f"part must be like (3, 16) or '3/16', not {part!r}")
    return _native.Part(*numbers)
