"""What native/preview.cc binds."""

from . import Array, Run, StatsFields
from .group import Group

# `select` is spelled as on the command line. Returns the fields of Preview.
def preview(
    source: Array | Group,
    path: bytes | None,
    select: str,
    projection: str | None,
    size: int,
    labels: bool,
    run: Run,
) -> tuple[bytes, int, int, str, StatsFields]: ...
