"""Marks the tests that must fail with our pipeline, and reports how many calls fell back."""

from collections import Counter
from itertools import product

import pytest

# The name prefixes of the tests that must fail, under the reason why.
EXCEPTIONS = {
    "they count requests, and we make others: for an object's size, and before a merge": [
        "test_accessed_chunks[shape2-chunks2-ops2]",
        "test_shard_write_num_gets[selection1-1]",
        "test_sharding_duplicate_read_indexes",
        "test_sharding_multiple_chunks_partial_shard_read",
    ],
    "they patch or watch the internals of zarr-python's sharding codec, which does not run": [
        "test_load_partial_shard_forwards_global_config_to_get_ranges",
        "test_load_partial_shard_per_array_config_overrides_global",
        "test_load_partial_shard_uses_config_defaults",
        "test_sharding_partial_shard_read__chunk_load_fails",
        "test_sharding_partial_shard_read__index_chunk_slice_fails[local",
        "test_sharding_partial_shard_read__index_chunk_slice_fails[memory",
    ],
    "chunks lie in a shard in the order in which they were encoded": [
        "test_encoded_subchunk_write_order[colexicographic]",
        "test_encoded_subchunk_write_order[morton]",
    ],
    "it expects the size that c-blosc gives, and we choose other blocks": ["test_typesize"],
}

counts = Counter()


def pytest_collection_modifyitems(items):
    for item, (reason, names) in product(items, EXCEPTIONS.items()):
        if item.name.startswith(tuple(names)):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def pytest_sessionfinish(session):
    from headrace.zarr import stats

    if hasattr(session.config, "workeroutput"):
        own = stats()
        session.config.workeroutput["counts"] = {"served": own.reads + own.writes, **own.fallbacks}


def pytest_testnodedown(node):
    counts.update(node.workeroutput["counts"])


def pytest_terminal_summary(terminalreporter):
    served = counts.pop("served", 0)
    terminalreporter.line(f"headrace served {served} calls, and {counts.total()} fell back")
    for reason, count in counts.most_common():
        terminalreporter.line(f"{count:8} {reason}")
