"""With sync on, a stream's frames leave the page cache once they are safe."""

import pytest

import headrace as hr
from page_cache import cached_bytes, skip_unless_pages_can_be_evicted
from stream_frames import frames, stored_size, wait_until

MIB = 1 << 20


@pytest.mark.parametrize(
    "layout",
    [
        {"shards": (256, 512, 512), "codec": "none"},
        {"shards": (256, 256, 256), "codec": "blosc-lz4"},
        {"shards": (4, 64, 64), "chunks": (4, 64, 64), "codec": "zstd"},
        {"codec": "zstd"},
    ],
)
def test_while_it_runs_and_after_it(tmp_path, path, layout):
    skip_unless_pages_can_be_evicted(tmp_path)
    values = frames(0, 48, (512, 512))
    with hr.stream(path, (512, 512), "u2", **{"chunks": (4, 256, 256), **layout}) as stream:
        stream.append(values)
        wait_until(lambda: stream.safe_frames == len(values))
        assert stored_size(path) > 10 * MIB
        assert cached_bytes(path) < stored_size(path) / 4
    assert cached_bytes(path) < MIB
