"""Stored groups, and opening whatever is at a location."""

from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from typing import Any, Literal

from numpy.typing import DTypeLike

from . import _native
from ._arguments import ShapeLike, to_integer, to_text
from ._array import Array, create
from ._attributes import Attributes, attributes_json
from ._display import group_html
from ._location import Location, StorageOptions
from ._node import Node
from ._node_ref import NodeRef
from ._run import run_options
from ._zarr_store import LocationLike, resolve
from .errors import (
    DamagedError,
    Error,
    InvalidArgumentError,
    MemberError,
    NotFoundError,
    UnfinishedError,
    UnsupportedError,
)

_ALL_LEVELS = 2**31 - 1


class Group(Node[_native.Group], Mapping[str, "Array | Group"]):
    """A stored group or a view, such as from `open`: a mapping of names to arrays and groups.

    A key may also be a path, such as "A/1/0". The attributes are those seen at opening, or at this
    object's last change to them.
    """

    def __init__(
        self, handle: _native.Group, location: Location, consolidated: bool | None = None
    ) -> None:
        super().__init__(handle, location)
        self._consolidated = False if consolidated is False else None
        self._length_hint: int | None = None

    @property
    def format(self) -> str:
        """The storage format, such as "zarr3" or "netcdf"."""
        return self._handle.format

    @property
    def attrs(self) -> Attributes:
        return Attributes(lambda: self._handle.attributes, self._update_attributes)

    def __getitem__(self, path: str) -> "Array | Group":
        try:
            return self._member(path, self._handle.at(_encode(path), run_options()))
        except NotFoundError as error:
            raise MemberError(str(error)) from None

    def __contains__(self, path: object) -> bool:
        if not isinstance(path, str):
            return False
        try:
            self._handle.at(_encode(path), run_options())
        except NotFoundError:
            return False
        except (DamagedError, UnfinishedError, UnsupportedError):
            pass  # It is there, though it cannot be opened.
        return True

    def __iter__(self) -> Iterator[str]:
        names = self._handle.names(run_options())

        def each() -> Iterator[str]:
            self._length_hint = None
            yield from map(_decode, names)

        # list() asks for the length before it takes the first name, which would list again.
        self._length_hint = len(names)
        return each()

    def __len__(self) -> int:
        count, self._length_hint = self._length_hint, None
        return len(self._handle.names(run_options())) if count is None else count

    def __bool__(self) -> bool:
        return True

    def items(self) -> ItemsView[str, "Array | Group"]:
        return self.members(depth=1).items()

    def values(self) -> ValuesView["Array | Group"]:
        return self.members(depth=1).values()

    def members(
        self, depth: int | None = None, *, on_error: Callable[[str, Error], object] | None = None
    ) -> "dict[str, Array | Group]":
        """The arrays and groups up to `depth` levels below, by path. They are opened in parallel.

        A member that cannot be opened raises its error. With `on_error`, that is called with the
        path and the error instead, and the member is left out.
        """
        levels = _ALL_LEVELS if depth is None else to_integer(depth, "depth", bits=32)
        found, faults = self._handle.members(levels, run_options())
        for path, fault in faults:
            try:
                fault.throw()
            except Error as error:
                if on_error is None:
                    raise
                on_error(_decode(path), error)
        return {_decode(path): self._member(_decode(path), handle) for path, handle in found}

    def create_array(self, path: str, shape: ShapeLike, dtype: DTypeLike, **options: Any) -> Array:
        """As `create`, at a path below this group."""
        options.setdefault("format", self.format)
        return create(
            self._url_for_new(path), shape, dtype, storage_options=self._location.options, **options
        )

    def create_group(
        self, path: str, *, attrs: Mapping[str, Any] | None = None, overwrite: bool = False
    ) -> "Group":
        """As `create_group`, at a path below this group."""
        return create_group(
            self._url_for_new(path),
            attrs=attrs,
            format=self.format,
            overwrite=overwrite,
            storage_options=self._location.options,
        )

    # Mapping's own comparison would open and compare all the members.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<headrace.Group {self._name()} {self.format}>"

    def _repr_html_(self) -> str:
        return group_html(self)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _opening(self, writable: bool) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        mode = "r+" if writable else "r"
        return _reopen, (self._handle.url, mode, self._location.options, self._consolidated)

    def _member(self, path: str, handle: _native.Array | _native.Group) -> "Array | Group":
        member = (
            Array(handle, self._location)
            if isinstance(handle, _native.Array)
            else Group(handle, self._location, self._consolidated)
        )
        if self._recipe is None:
            return member
        return member._made_by(_member_of, (self._reference(), path), self._reads_objects)

    def _url_for_new(self, path: str) -> bytes:
        return self._writable_handle().url_of(_encode(path))


def open(
    location: LocationLike,
    mode: Literal["r", "r+"] = "r",
    storage_options: StorageOptions | None = None,
    *,
    consolidated: bool | None = None,
) -> Any:
    """Opens the Array or Group at a location, for reading ("r") or also for writing ("r+").

    The location is a path, a URL, or zarr-python's Store, Array or Group.
    A name with fields, such as "img_t{t}_z{z}.tif", gives a view with an axis for each field.

    A remote group that is open for reading uses its consolidated metadata. `consolidated=False`
    ignores that, and True refuses a Zarr group that has none.
    """
    if mode not in ("r", "r+"):
        raise InvalidArgumentError(
            f"mode must be 'r' or 'r+', not {mode!r}. To make an array, use create()."
        )
    where = Location(*resolve(location, storage_options, writes=mode == "r+"))
    group = open_at(where, mode == "r+", run_options())
    if isinstance(group, Array) or group._recipe is not None:
        return group
    handle = group._handle
    if consolidated is False:
        return Group(handle.without_consolidated(), group._location, consolidated)
    if (
        consolidated
        and group.format.startswith("zarr")
        and not handle.has_consolidated(run_options())
    ):
        raise NotFoundError(
            f"{group._name()} has no consolidated metadata. Leave out consolidated."
        )
    return group


def open_at(where: Location, writable: bool, run: _native.Run) -> Array | Group:
    node = wrap_handle(_native.open_any(where.native, writable, run), where)
    return node._made_by(_reopen, (_native.absolute_url(where.url), "r", where.options, None))


def wrap_handle(handle: _native.Array | _native.Group, where: Location) -> Array | Group:
    return Array(handle, where) if isinstance(handle, _native.Array) else Group(handle, where)


def create_group(
    location: LocationLike,
    attrs: Mapping[str, Any] | None = None,
    *,
    format: str | None = None,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
) -> Group:
    """Makes a group, and opens it for writing.

    `format` is "zarr3", "zarr2" or "n5"; by default that of the group above, if there is one.
    `overwrite` replaces an array, a group or an unfinished copy, nothing else.
    """
    where = Location(*resolve(location, storage_options, writes=True))
    handle = _native.Group.create(
        where.native,
        "" if format is None else to_text(format, "format"),
        attributes_json({} if attrs is None else attrs),
        bool(overwrite),
        run_options(),
    )
    return Group(handle, where)


def _reopen(
    url: bytes, mode: Literal["r", "r+"], options: StorageOptions, consolidated: bool | None
) -> Any:
    return open(url, mode, options, consolidated=consolidated)


def _member_of(group: NodeRef[Group], path: str) -> Array | Group:
    return group.get()[path]


# Names on a disk need not be UTF-8.
def _encode(path: str) -> bytes:
    try:
        return str.encode(path, "utf-8", "surrogateescape")
    except (TypeError, UnicodeError):
        return to_text(path, "a path in a group").encode()


def _decode(path: bytes) -> str:
    return path.decode("utf-8", "surrogateescape")
