"""Storage options as fsspec, s3fs and gcsfs spell them, translated into the library's."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from .errors import InvalidArgumentError, InvalidTypeError, UnsupportedError

_Pairs: TypeAlias = Iterator[tuple[str, Any]]

# They tune those packages' caches and connections, which do not exist here.
_IGNORED_OPTIONS = frozenset(
    {
        *("asynchronous", "auto_mkdir", "block_size", "cache_options", "cache_regions"),
        *("cache_timeout", "cache_type", "connect_timeout", "default_block_size"),
        *("default_cache_type", "default_fill_cache", "listings_expiry_time", "max_concurrency"),
        *("max_paths", "max_pool_connections", "skip_instance_cache", "tcp_keepalive"),
        *("trust_env", "use_listings_cache"),
    }
)
_NESTED = ("client_kwargs", "config_kwargs", "s3")
_S3_NAMES = {
    "addressing_style": "addressing",
    "aws_access_key_id": "access_key_id",
    "aws_secret_access_key": "secret_access_key",
    "aws_session_token": "session_token",
    "endpoint_url": "endpoint",
    "key": "access_key_id",
    "password": "secret_access_key",
    "profile_name": "profile",
    "read_timeout": "timeout",
    "region_name": "region",
    "secret": "secret_access_key",
    "token": "session_token",
    "username": "access_key_id",
}
_GOOGLE_NAMES = {"endpoint_url": "endpoint", "requests_timeout": "timeout"}


def translate_options(scheme: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The library's own names pass through. So do unknown ones, which the store then refuses."""
    translate = _TRANSLATORS.get(scheme, iter)
    translated: dict[str, Any] = {}
    for key, value in translate(_flattened(options)):
        if translated.setdefault(key, value) != value:
            raise InvalidArgumentError(
                f"the storage option {key!r} is given twice, in different spellings. Keep one."
            )
    return translated


def _flattened(options: Mapping[str, Any]) -> _Pairs:
    for key, value in options.items():
        if value is None or key in _IGNORED_OPTIONS:
            continue
        if key not in _NESTED:
            yield key, value
        elif isinstance(value, Mapping):
            yield from _flattened(value)
        else:
            raise InvalidTypeError(f"the storage option {key!r} must be a dict")


def _for_s3(options: _Pairs) -> _Pairs:
    for key, value in options:
        if key == "verify" and value is False:
            raise UnsupportedError(
                "certificates are always verified. Give the server's own as the option 'ca_bundle'."
            )
        if key == "verify":
            yield from [] if value is True else [("ca_bundle", value)]
        elif key == "signature_version" and type(value).__name__ == "UNSIGNED":
            yield "anon", True
        elif key == "retries" and isinstance(value, Mapping):
            yield from [(key, value["max_attempts"])] if "max_attempts" in value else []
        # The endpoint's URL says whether to use TLS, and the other three are our defaults.
        elif key != "use_ssl" and (key, value) not in (
            ("signature_version", "s3v4"),
            ("addressing_style", "auto"),
            ("version_aware", False),
        ):
            yield _S3_NAMES.get(key, key), value


def _for_google(options: _Pairs) -> _Pairs:
    given = dict(options)
    # gcsfs needs a project only to list buckets, and to pay.
    project, payer = given.pop("project", None), given.pop("requester_pays", False)
    if payer is True:
        payer = project or given.get("user_project")
        if not payer:
            raise InvalidArgumentError("requester_pays needs the option 'project', which is billed")
    if payer:
        yield "user_project", payer
    for key, value in given.items():
        if key == "token":
            yield from _google_token(value)
        elif key not in ("access", "consistency", "default_location"):
            yield _GOOGLE_NAMES.get(key, key), value


def _google_token(token: object) -> _Pairs:
    if not isinstance(token, str | os.PathLike) or token in ("browser", "cache"):
        raise UnsupportedError(
            "the storage option 'token' must be a token, a credentials file, 'anon',"
            " 'google_default' or 'cloud'. For anything else, give a callable as 'credentials'."
        )
    if token == "anon":
        yield "anon", True
    elif not isinstance(token, str) or token.endswith(".json") or os.path.isfile(token):
        yield "credentials_file", token
    elif token not in ("google_default", "cloud"):
        yield "token", token


def _for_web(options: _Pairs) -> _Pairs:
    for key, value in options:
        if key != "headers" or not isinstance(value, Mapping):
            yield key, value
            continue
        for name, text in value.items():
            scheme, _, token = str(text).partition(" ")
            if (str(name).lower(), scheme.lower()) == ("authorization", "bearer"):
                yield "token", token
            else:
                yield f"header.{name}", text


_TRANSLATORS: dict[str, Callable[[_Pairs], _Pairs]] = {
    "s3": _for_s3,
    "gs": _for_google,
    "http": _for_web,
    "https": _for_web,
}
