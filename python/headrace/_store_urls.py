"""The URL and the storage options with which the library reaches what a zarr `Store` holds.

Only what is certain to be the same objects, with the same credentials, is translated. A subclass
may change anything, so it never is.
"""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from zarr.storage import FsspecStore, LocalStore, ObjectStore
from zarr.storage._fsspec import ALLOWED_EXCEPTIONS

from . import _native

_Root: TypeAlias = tuple[str, dict[str, Any]] | None

_FSSPEC_SCHEMES = {
    "fsspec.implementations.http.HTTPFileSystem": "",
    "gcsfs.core.GCSFileSystem": "gs://",
    "gcsfs.extended_gcsfs.ExtendedGcsFileSystem": "gs://",
    "s3fs.core.S3FileSystem": "s3://",
}

# obstore's names for our options. It also takes them from the environment, after a prefix.
_OBSTORE_S3 = {
    "access_key_id": "access_key_id",
    "default_region": "region",
    "endpoint": "endpoint",
    "endpoint_url": "endpoint",
    "endpoint_url_s3": "endpoint",
    "region": "region",
    "request_payer": "requester_pays",
    "secret_access_key": "secret_access_key",
    "session_token": "session_token",
    "skip_signature": "anon",
    "token": "session_token",
    "virtual_hosted_style_request": "virtual_hosted_style_request",
}
_OBSTORE_GCS = {
    "application_credentials": "credentials_file",
    "base_url": "endpoint",
    "bearer_token": "token",
    "service_account": "credentials_file",
    "service_account_key": "service_account_key",
    "service_account_path": "credentials_file",
    "skip_signature": "anon",
}
_OBSTORE_CREDENTIALS = {"expires_at": "expiry"}
# These tune obstore's own connections.
_IGNORED_CLIENT_OPTIONS = {
    *("allow_http", "connect_timeout", "default_content_type", "http1_only", "pool_idle_timeout"),
    *("pool_max_idle_per_host", "randomize_addresses", "read_timeout", "timeout", "user_agent"),
}


def native_location(store: Any, path: str) -> tuple[bytes, dict[str, Any]] | None:
    """None if only the store itself can do it. The library may still refuse one of the options."""
    root: _Root = None
    if type(store) is LocalStore:
        root = os.path.abspath(store.root), {}
    elif type(store) is FsspecStore and store.allowed_exceptions == ALLOWED_EXCEPTIONS:
        root = _from_fsspec(getattr(store.fs, "sync_fs", store.fs), store.path)
    elif type(store) is ObjectStore:
        root = _from_obstore(store.store)
    return root and (_native.url_below(os.fsencode(root[0]), os.fsencode(path)), root[1])


def _full_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"


def _from_fsspec(filesystem: Any, path: str) -> _Root:
    if _full_name(filesystem) == "fsspec.implementations.local.LocalFileSystem":
        return filesystem._strip_protocol(path), {}
    scheme = _FSSPEC_SCHEMES.get(_full_name(filesystem))
    if scheme is None or filesystem.storage_args:
        return None
    return scheme + filesystem._strip_protocol(path).lstrip("/"), dict(filesystem.storage_options)


def _from_obstore(store: Any) -> _Root:
    kind = _full_name(store).removeprefix("obstore.store.")
    if kind == "LocalStore":
        return os.path.abspath(store.prefix or "/"), {}
    if kind not in ("HTTPStore", "S3Store", "GCSStore"):
        return None
    client = dict(store.client_options or {})
    headers = client.pop("default_headers", {}) if kind == "HTTPStore" else {}
    if client.keys() - _IGNORED_CLIENT_OPTIONS:
        return None
    if kind == "HTTPStore":
        return store.url, {"headers": {name: os.fsdecode(text) for name, text in headers.items()}}
    options = _s3_options(store) if kind == "S3Store" else _gcs_options(store)
    if options is None:
        return None
    scheme = "s3" if kind == "S3Store" else "gs"
    return f"{scheme}://{store.config['bucket']}/{store.prefix or ''}", options


def _s3_options(store: Any) -> dict[str, Any] | None:
    options = _bucket_options(store, _OBSTORE_S3, "AWS_")
    if options is None or options.pop("virtual_hosted_style_request", "false") != "false":
        return None
    # Neither the endpoint nor the credentials may come from a profile, which obstore ignores.
    region = options.setdefault("region", "us-east-1")
    options.setdefault("endpoint", f"https://s3.{region}.amazonaws.com")
    is_stated = options.get("anon") == "true" or options.keys() & {"access_key_id", "credentials"}
    files = os.environ.keys() & {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"}
    return options if is_stated or not (files or (Path.home() / ".aws").exists()) else None


def _gcs_options(store: Any) -> dict[str, Any] | None:
    options = _bucket_options(store, _OBSTORE_GCS, "GOOGLE_")
    if options is None:
        return None
    # obstore lets this file name another server.
    file = Path(options.get("credentials_file", ""))
    if file.is_file() and b"gcs_base_url" in file.read_bytes():
        return None
    return {"endpoint": "https://storage.googleapis.com", **options}


def _bucket_options(store: Any, names: Mapping[str, str], prefix: str) -> dict[str, Any] | None:
    provider = store.credential_provider
    given = {**getattr(provider, "config", {}), **store.config}
    is_async = provider and any(map(inspect.iscoroutinefunction, (provider, provider.__call__)))
    if is_async or given.keys() - names.keys() - {"bucket"}:
        return None
    options: dict[str, Any] = {}
    for source in ({name: os.environ.get(prefix + name.upper()) for name in names}, given):
        options |= {ours: source[name] for name, ours in names.items() if source.get(name)}
    if provider or options.get("anon") == "true":
        secrets = ("access_key_id", "secret_access_key", "session_token", "credentials_file")
        options = {name: value for name, value in options.items() if name not in secrets}
    if provider:
        renamed = _OBSTORE_CREDENTIALS | ({"token": "session_token"} if prefix == "AWS_" else {})
        options["credentials"] = partial(_renamed_credentials, provider, renamed)
    return options


def _renamed_credentials(
    provider: Callable[[], Mapping[str, Any]], names: Mapping[str, str]
) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in provider().items()}
