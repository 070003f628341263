"""Converts between NumPy's data types and the library's, which are passed as codes like "u2"."""

import functools
import json
import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .errors import InvalidArgumentError, InvalidTypeError, UnsupportedError

# Strings and bytes of any length. The extension takes both as arrays of objects.
STRING, BYTES = "T", "O"
VARIABLE_LENGTH = (STRING, BYTES)

# The names that may be in any letter case. In a code the case matters: "U2" is not "u2".
_NAMES = {name for name in np.sctypeDict if isinstance(name, str) and len(name) > 2} | {"string"}

_HAS_STRING_DTYPE = np.lib.NumpyVersion(np.__version__) >= "2.0.0"

# The types that NumPy has only through ml_dtypes. Their codes are their names.
_LOW_PRECISION = re.compile(r"bfloat16|float8_\w+|u?int[24]")


def is_low_precision(name: str) -> bool:
    return _LOW_PRECISION.fullmatch(name) is not None


def to_code(value: DTypeLike) -> str:
    """`str` and `bytes` stand for strings and bytes of any length; `object` for strings."""
    if isinstance(value, str) and value.partition("[")[0].lower() in _NAMES:
        name, bracket, unit = value.partition("[")
        value = name.lower() + bracket + unit
    if value is bytes or (isinstance(value, str) and value == "bytes"):
        return BYTES
    if value is str or (isinstance(value, str) and value in ("str", "string", STRING)):
        return STRING
    if isinstance(value, str) and is_low_precision(value.lower()):
        return value.lower()
    try:
        dtype = np.dtype(value)
    except (TypeError, ValueError):
        raise InvalidTypeError(f"{value!r} is not a data type") from None
    if dtype.kind in "OT":
        return STRING
    json_type = _to_json_type(dtype)
    return json_type if isinstance(json_type, str) else json.dumps(json_type)


def _to_json_type(dtype: np.dtype[Any]) -> str | list[Any]:
    if dtype.names is not None:
        fields = ((name, dtype[name]) for name in dtype.names)
        return [[name, _to_json_type(field.base), list(field.shape)] for name, field in fields]
    if is_low_precision(dtype.type.__name__):
        return str(dtype.type.__name__)
    if dtype.kind not in "biufcMmSUV" or dtype.shape or dtype.str[1:] in ("f16", "c32"):
        raise UnsupportedError(f"the data type {dtype} is not supported")
    if dtype.kind == "V" and dtype.type is not np.void:
        raise UnsupportedError(f"the data type {dtype} is not supported")
    return dtype.str[1:]


@functools.lru_cache(maxsize=256)
def to_dtype(code: str) -> np.dtype[Any]:
    """The NumPy type for a code, in the machine's byte order and without padding."""
    if code == STRING and not _HAS_STRING_DTYPE:
        return np.dtype(object)
    return _from_json_type(json.loads(code) if code.startswith("[") else code)


def _from_json_type(json_type: str | list[Any]) -> np.dtype[Any]:
    if isinstance(json_type, str):
        return _from_ml_dtypes(json_type) if is_low_precision(json_type) else np.dtype(json_type)
    return np.dtype(
        [(name, _from_json_type(field), tuple(*shape)) for name, field, *shape in json_type]
    )


def _from_ml_dtypes(name: str) -> np.dtype[Any]:
    try:
        import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar)
    except (ImportError, AttributeError) as error:
        raise UnsupportedError(
            f"NumPy has the type {name} only through the package ml_dtypes: {error}"
        ) from None


def buffer_dtype(code: str) -> np.dtype[Any]:
    """The type in which the extension takes and gives such values."""
    return np.dtype(object) if code in VARIABLE_LENGTH else to_dtype(code)


def to_native_values(values: NDArray[Any]) -> tuple[NDArray[Any], str, bool]:
    """The values as the extension takes them, their code, and whether their bytes are swapped."""
    code = to_code(values.dtype)
    if values.dtype.kind == "O" and values.size and isinstance(values.flat[0], bytes):
        code = BYTES
    if code in VARIABLE_LENGTH or values.dtype.names is not None:
        return values.astype(buffer_dtype(code), copy=False), code, False
    return values, code, not values.dtype.isnative


def to_fill_bytes(value: Any, code: str) -> bytes:
    """Floats are rounded to the type; any other change of value is refused.

    Zero and None stand for the type's own zero, such as the empty string.
    """
    dtype = to_dtype(code)
    if value is None or (type(value) is int and value == 0):
        return b""
    invalid = InvalidArgumentError(f"the fill value {value!r} is not a value of {dtype}")
    if code in VARIABLE_LENGTH or dtype.kind in "SU":
        if not isinstance(value, str if code == STRING or dtype.kind == "U" else bytes):
            raise invalid
    elif dtype.names is None and (
        np.ndim(value) != 0 or (np.iscomplexobj(value) and dtype.kind != "c")
    ):
        raise invalid
    try:
        if code in VARIABLE_LENGTH:
            return value.encode() if isinstance(value, str) else bytes(value)
        with np.errstate(over="raise", invalid="raise"):
            fill = np.array(value, dtype)
    except (ArithmeticError, TypeError, ValueError):
        raise invalid from None
    is_exact = dtype.kind in "biuSU" or (is_low_precision(code) and "int" in code)
    # NumPy reports no overflow for the types of ml_dtypes.
    overflows = is_low_precision(code) and not (
        np.isfinite(float(fill)) or np.array_equal(float(fill), value, equal_nan=True)
    )
    if fill.ndim != 0 or overflows or (is_exact and fill.item() != value):
        raise invalid
    return fill.tobytes()


def from_fill_bytes(stored: bytes, code: str) -> Any:
    if code in VARIABLE_LENGTH:
        return stored.decode(errors="backslashreplace") if code == STRING else stored
    return np.frombuffer(stored, to_dtype(code))[0]
