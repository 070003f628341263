"""Arrays and groups as HTML, for notebooks. It has no scripts, and all stored text is escaped."""

import html
import json
import warnings
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from . import _native
from .errors import Error, HeadraceWarning

if TYPE_CHECKING:
    from ._array import Array
    from ._group import Group

# A display must stay quick and small, however large the dataset is. These are about what a
# person scrolls through, and each group that is opened costs a listing.
_MAX_ROWS = 100
_MAX_GROUPS_OPENED = 16
_MAX_TEXT_LENGTH = 500

_CELL = 'style="text-align:left;vertical-align:top;padding:1px 12px 1px 0"'
_INDENT = 'style="margin-left:1.2em"'


def array_html(array: "Array") -> str:
    properties = {
        "shape": array.shape,
        "dims": array.dims,
        "dtype": array.dtype,
        "size": _native.format_size(array.nbytes),
        "chunks": array.chunks,
        "shards": array.shards,
        "codec": array.codec,
        "fill value": array.fill_value,
    }
    rows = [(name, value) for name, value in properties.items() if value is not None]
    return f"<div>{_title('Array', array)}{_table(rows)}{_attributes(array.attrs)}</div>"


def group_html(group: "Group") -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HeadraceWarning)
        contents = _contents(group, _MAX_GROUPS_OPENED)
    return f"<div>{_title('Group', group)}{contents}</div>"


def _contents(group: "Group", max_groups: int) -> str:
    """Looks into at most `max_groups` groups, this one included."""
    failed: list[tuple[str, Error]] = []
    try:
        members: dict[str, Any] = group.members(1, on_error=lambda *fault: failed.append(fault))
    except Error as error:
        return f"<div>{_text(error)}</div>{_attributes(group.attrs)}"
    arrays = {name: node for name, node in members.items() if not isinstance(node, Mapping)}
    groups = {name: node for name, node in members.items() if name not in arrays}
    rows = [_row(name, array) for name, array in islice(arrays.items(), _MAX_ROWS)]
    header = ("array", "shape", "dtype", "chunks", "shards", "codec", "size")
    parts = [_table(rows, header) + _overflow_note(len(arrays), "arrays")] if rows else []
    parts += [_table(failed[:_MAX_ROWS]) + _overflow_note(len(failed), "faults")] if failed else []
    share = (max_groups - 1) // max(len(groups), 1)
    for name, member in islice(groups.items(), _MAX_ROWS):
        inner = _contents(member, share) if share else _attributes(member.attrs)
        parts.append(_collapsible(f"{_text(name)}/", inner))
    return "".join(parts) + _overflow_note(len(groups), "groups") + _attributes(group.attrs)


def _row(name: str, array: "Array") -> tuple[object, ...]:
    dims = array.dims or (None,) * array.ndim
    axes = [f"{d}: {n}" if d else str(n) for d, n in zip(dims, array.shape, strict=True)]
    size = _native.format_size(array.nbytes)
    return (
        name,
        f"({', '.join(axes)})",
        array.dtype,
        array.chunks,
        array.shards or "",
        array.codec,
        size,
    )


def _title(kind: str, node: "Array | Group") -> str:
    name = node._display_name()
    return f"<div><b>headrace.{kind}</b> <code>{_text(name)}</code> {_text(node.format)}</div>"


def _attributes(attrs: Mapping[str, Any]) -> str:
    if not attrs:
        return ""
    rows = [
        (name, json.dumps(attrs[name], ensure_ascii=False)) for name in islice(attrs, _MAX_ROWS)
    ]
    return _collapsible(
        f"attributes ({len(attrs)})", _table(rows) + _overflow_note(len(attrs), "attributes")
    )


def _collapsible(summary: str, inner: str) -> str:
    return f"<details><summary>{summary}</summary><div {_INDENT}>{inner}</div></details>"


def _table(rows: Iterable[Iterable[object]], header: Iterable[str] = ()) -> str:
    lines = ["".join(f"<th {_CELL}>{name}</th>" for name in header)]
    lines += ["".join(f"<td {_CELL}>{_text(cell)}</td>" for cell in row) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines if line)}</table>"


def _overflow_note(count: int, what: str) -> str:
    return f"<div>and {count - _MAX_ROWS} more {what}</div>" if count > _MAX_ROWS else ""


def _text(value: object) -> str:
    text = str(value)
    if len(text) > _MAX_TEXT_LENGTH:
        text = text[:_MAX_TEXT_LENGTH] + "..."
    text = _native.printable(text.encode("utf-8", "backslashreplace"))
    # Notebooks take what lies between dollar signs for a formula, unless an element ends there.
    return html.escape(text).replace("$", "<span>$</span>")
