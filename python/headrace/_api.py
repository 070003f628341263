"""The names that the package exports."""

from . import _native
from ._array import Array, create
from ._attributes import Attributes
from ._copy import copy, plan
from ._copy_job import Plan
from ._group import Group, create_group, open
from ._join import concat, stack
from ._loader import Batch, Field, Loader
from ._preview import Preview, preview
from ._progress import Progress
from ._pyramid import pyramid
from ._run import configure
from ._stats import Stats, stats
from ._stream import Stream, StreamStats, frame_metadata, stream
from ._verify import Fault, Verdict, verify
from .errors import (
    AccessError,
    AlreadyExistsError,
    ChangedError,
    DamagedError,
    Error,
    HeadraceWarning,
    IndexingError,
    InvalidArgumentError,
    InvalidTypeError,
    MemberError,
    MemoryLimitError,
    NotFoundError,
    StallError,
    StorageError,
    UnfinishedError,
    UnsupportedError,
    ValueOverflowError,
)

__version__: str = _native.version()

__all__ = [
    "AccessError",
    "AlreadyExistsError",
    "Array",
    "Attributes",
    "Batch",
    "ChangedError",
    "DamagedError",
    "Error",
    "Fault",
    "Field",
    "Group",
    "HeadraceWarning",
    "IndexingError",
    "InvalidArgumentError",
    "InvalidTypeError",
    "Loader",
    "MemberError",
    "MemoryLimitError",
    "NotFoundError",
    "Plan",
    "Preview",
    "Progress",
    "StallError",
    "Stats",
    "StorageError",
    "Stream",
    "StreamStats",
    "UnfinishedError",
    "UnsupportedError",
    "ValueOverflowError",
    "Verdict",
    "__version__",
    "concat",
    "configure",
    "copy",
    "create",
    "create_group",
    "frame_metadata",
    "open",
    "plan",
    "preview",
    "pyramid",
    "stack",
    "stats",
    "stream",
    "verify",
]
