"""Read, write and convert chunked arrays of any size under a hard memory limit."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:
    # zarr-python imports `headrace.zarr` in every program, even one that never uses it. So the rest
    # of the package, with its extension, is loaded only once one of its names is needed.
    def __getattr__(name: str) -> object:
        if name in ("__all__", "__version__") or not name.startswith("_"):
            api = _import_module("._api", __name__)
            globals().update({each: getattr(api, each) for each in (*api.__all__, "__all__")})
            if name in globals():
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        __getattr__("__all__")
        return sorted(globals())
