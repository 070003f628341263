"""What native/preview.cc binds."""

from . import Array, Run, StatsFields
from .group import Group
from .views import Pick

# Returns the fields of Preview.
def preview(
    source: Array | Group,
    path: bytes | None,
    select: list[Pick],
    projection: str | None,
    size: int,
    labels: bool,
    run: Run,
) -> tuple[bytes, int, int, str, StatsFields]: ...
