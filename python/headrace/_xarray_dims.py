"""A name for every axis, since xarray needs one."""

import itertools
import posixpath
from collections.abc import Mapping
from typing import TypeAlias

from . import _native
from ._array import Array
from ._group import Group

_Nodes: TypeAlias = Mapping[str, Array | Group]
_Names: TypeAlias = dict[str, list[str | None]]


def name_dimensions(
    nodes: _Nodes, root: Array | Group, group_path: str
) -> dict[str, tuple[str, ...]]:
    """The names for each array in `nodes`, whose paths start at `group_path` in `root`."""
    names = _stated_names(nodes)
    _name_image_levels(nodes, names)
    if any(None in each for each in names.values()):
        if isinstance(root, Group) and root.format in ("hdf5", "netcdf") and "" in nodes:
            # The numbers depend on all of the file.
            everything = root.members(on_error=lambda path, error: None)
            found = _stated_names(everything)
            _add_phony_names(everything, found)
            names = {path: found[posixpath.join(group_path, path)] for path in names}
        else:
            _add_phony_names(nodes, names)
    return {path: tuple(map(str, each)) for path, each in names.items()}


def _stated_names(nodes: _Nodes) -> _Names:
    return {
        path: [*(node.dims or _nczarr_names(node) or itertools.repeat(None, node.ndim))]
        for path, node in nodes.items()
        if isinstance(node, Array)
    }


def _nczarr_names(array: Array) -> list[str] | None:
    match array.attrs.get("_nczarr_array") if array.format == "zarr2" else None:
        case {"dimension_references": [*paths]} | {"dimrefs": [*paths]} if len(paths) == array.ndim:
            return [posixpath.basename(str(path)) for path in paths]
    return None


def _name_image_levels(nodes: _Nodes, names: _Names) -> None:
    """An OME image's levels share axis names, but xarray demands one length for each name.

    So where a name already has another length, in the group or above it, it gets the level's path.
    """
    lengths: dict[str, dict[str, int]] = {}
    for parent, group in nodes.items():
        if not isinstance(group, Group):
            continue
        known = lengths[parent] = dict(lengths.get(posixpath.dirname(parent), {}))
        for level_bytes, axes in _native.image_levels(group._handle.attributes):
            level = level_bytes.decode(errors="surrogatepass")
            path = posixpath.join(parent, level)
            array = nodes.get(path)
            if not isinstance(array, Array):
                continue
            for axis, length in enumerate(array.shape):
                name = names[path][axis] or (axes[axis] if len(axes) == array.ndim else None)
                if name is None:
                    continue
                for candidate in (name, f"{name}_{level}", f"{name}_{path}"):
                    names[path][axis] = candidate = candidate.replace("/", "_")
                    if known.setdefault(candidate, length) == length:
                        break


def _add_phony_names(nodes: _Nodes, names: _Names) -> None:
    """Fills the gaps in `names` as the NetCDF library would, with names such as phony_dim_0."""

    # Paths and names may hold lone surrogates, which this error handler carries both ways.
    def encode(text: str) -> bytes:
        return text.encode(errors="surrogatepass")

    members = [
        (
            encode(path),
            node.shape if isinstance(node, Array) else None,
            [None if name is None else encode(name) for name in names.get(path, ())],
        )
        for path, node in nodes.items()
    ]
    for path, complete in zip(nodes, _native.name_phony_dimensions(members), strict=True):
        if path in names:
            names[path] = [name.decode(errors="surrogatepass") for name in complete]
