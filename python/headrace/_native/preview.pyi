"""What native/preview.cc binds."""

from types import EllipsisType

from . import Array, Run, StatsFields
from .group import Group

# `select` has an index or a slice's (start, stop, step) for each leading axis, or `...`.
# Returns the fields of Preview.
def preview(
    source: Array | Group,
    path: bytes | None,
    select: list[int | EllipsisType | tuple[int | None, int | None, int]],
    projection: str | None,
    size: int,
    labels: bool,
    run: Run,
) -> tuple[bytes, int, int, str, StatsFields]: ...
