"""What headrace raises. Each class is also the built-in exception that fits it."""


class Error(Exception):
    """The base of all of headrace's errors."""


class InvalidArgumentError(Error, ValueError):
    """The request is invalid, whatever is stored."""


class InvalidTypeError(Error, TypeError):
    """An argument has the wrong type."""


class ValueOverflowError(Error, OverflowError):
    """A Python number does not fit the array's type."""


class IndexingError(Error, IndexError):
    """An index or a region lies outside the array, or is not a basic index."""


class NotFoundError(Error, FileNotFoundError):
    """There is no array or group at the location."""


class MemberError(NotFoundError, KeyError):
    """A group has nothing at this path."""


class AlreadyExistsError(Error, FileExistsError):
    """Something is already at the destination."""


class AccessError(Error, PermissionError):
    """The store refuses the request, or the array was opened for reading only."""


class DamagedError(Error, ValueError):
    """Stored metadata or data is not valid in its format."""


class UnsupportedError(Error, ValueError, NotImplementedError):
    """The request or the data is valid, but this version does not support it."""


# In the other order, tblib cannot unpickle it, and Dask sends a worker's errors through that.
class MemoryLimitError(MemoryError, Error):
    """The job does not fit its memory limit."""


class StorageError(Error, OSError):
    """The disk, the network or the service failed."""


class ChangedError(Error, OSError):
    """Someone else changed an object that the job depends on."""


class UnfinishedError(Error, OSError):
    """The location holds a copy that has not finished."""


class StallError(Error, TimeoutError):
    """A stream had no room for frames in the time allowed. It stays usable, and has lost none."""

    taken: int = 0
    """How many frames of the stack it did take."""


class HeadraceWarning(UserWarning):
    """The call continues, but not quite as asked."""
