"""The batches that a loader yields."""

import functools
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

# To move or cast a batch, Lightning and DistributedDataParallel call its type with the converted
# items and nothing else. So each batch has key objects of its own, by whose identity the new batch
# finds the old one and takes its indices. The keys stay plain strings, which anything can store.
_by_key_id: "WeakValueDictionary[int, Batch[Any]]" = WeakValueDictionary()


class _Text(str):
    """`str()` of an instance is a new object, even for a name that Python keeps only once."""


class Batch(dict[str, T]):
    """Each field's samples, by its name, stacked along a new first axis."""

    def __init__(
        self, fields: Mapping[str, T] | Iterable[tuple[str, T]] = (), indices: Any = None
    ) -> None:
        given = dict(fields)
        if indices is None:
            found = (_by_key_id.get(id(key)) for key in given)
            indices = next((indices_for(given, old) for old in found if old is not None), None)
        self.indices: T = indices
        """The samples' numbers, as int64."""
        self._own_keys = {key: str(_Text(key)) for key in given if isinstance(key, str)}
        super().__init__((self._own_keys.get(key, key), values) for key, values in given.items())
        for key in self._own_keys.values():
            _by_key_id[id(key)] = self
        # Importing JAX takes a second, so it is left to the program.
        if hasattr(sys.modules.get("jax"), "tree_util"):
            _register_with_jax()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self), self.indices)

    def __repr__(self) -> str:
        parts = (f"{name}: {_describe(values)}" for name, values in self.items())
        return f"<headrace.Batch {', '.join(parts)}>"


def indices_for(fields: Mapping[str, Any], source: Batch[Any]) -> Any:
    """The indices of the batch that the fields were made from, unless no field has as many rows."""
    rows = getattr(source.indices, "shape", ())[:1]
    same = any(getattr(values, "shape", ())[:1] == rows for values in fields.values())
    return source.indices if same else None


def _describe(values: Any) -> str:
    if hasattr(values, "dtype") and hasattr(values, "shape"):
        return f"{values.dtype} {tuple(values.shape)}"
    return type(values).__name__


@functools.cache
def _register_with_jax() -> None:
    """Makes a batch a pytree, whose leaves are its fields and then its indices."""
    trees = sys.modules["jax"].tree_util

    def flatten(batch: Batch[Any]) -> tuple[list[tuple[Any, Any]], tuple[str, ...]]:
        fields = [(trees.DictKey(name), values) for name, values in batch.items()]
        return [*fields, (trees.GetAttrKey("indices"), batch.indices)], tuple(batch)

    def unflatten(names: tuple[str, ...], children: Iterable[Any]) -> Batch[Any]:
        *fields, indices = children
        batch = Batch(zip(names, fields, strict=True))
        batch.indices = indices
        return batch

    # Another thread may be doing the same.
    with suppress(ValueError):
        trees.register_pytree_with_keys(Batch, flatten, unflatten)
