"""What xarray's tests expect of the configuration in its repository, which its wheel lacks."""

import asyncio
import inspect

import pytest


def pytest_configure(config):
    for marker in (
        "asyncio",
        "flaky",
        "network",
        "skip_if_param",
        "slow",
        "xfail_with_dask_array",
        "skip_with_dask_array",
    ):
        config.addinivalue_line("markers", f"{marker}: used by xarray's tests")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    for mark in item.iter_markers("skip_if_param"):
        wanted = dict(mark.kwargs)
        reason, condition = wanted.pop("reason"), wanted.pop("condition", True)
        if condition and all(params.get(name) == value for name, value in wanted.items()):
            pytest.skip(reason)
    if inspect.iscoroutinefunction(test := item.obj):
        item.obj = lambda **arguments: asyncio.run(test(**arguments))
