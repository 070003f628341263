"""What is measured, and against whom. To add a benchmark, add a Row."""

import itertools
import random
from dataclasses import dataclass, field
from typing import Literal

from measure import MIB
from workloads import scaled

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Copy:
    """`headrace copy` to sharded Zarr v3."""

    chunks: Shape
    shards: Shape
    codec: str
    memory: int
    # What a tuned peer holds at a time: whole shards that are also whole source chunks.
    block: Shape
    blocks_in_flight: int = 2
    # Ways for tuned TensorStore, from contenders.py. Where there are several, a trial picks one.
    methods: tuple[str, ...] = ("through NumPy",)
    # Only this many values along each leading axis.
    first: Shape = ()
    # Into an empty array with the source's metadata, at this offset.
    at: Shape | None = None
    spills: bool = False
    # The source has the same chunks and codec, so none needs decoding.
    passes_through: bool = False
    # The values are written from a NumPy array, in Python and with default settings.
    from_memory: bool = False
    # The output is too large to check more than samples of it.
    sampled: bool = False


@dataclass(frozen=True)
class Read:
    """Reads from an opened array in Python, with default settings. The median read counts."""

    selections: tuple[tuple[int | slice, ...], ...]
    array: str = ""  # Its path inside the workload.
    # "slow" is HTTP with latency. "tls" is HTTPS without, and its row also reports CPU time.
    server: Literal["slow", "tls"] | None = None
    # Ways for zarrista, from chunk_readers.py. Where there are several, a trial picks one.
    methods: tuple[str, ...] = ("in one call", "chunk by chunk")
    # After each read, so that the next does not find its chunk still decoded.
    pause: float = 0


@dataclass(frozen=True)
class Peer:
    label: str
    tool: str
    # This applies to both sides of the pair.
    sync: bool = False
    environment: dict[str, str] = field(default_factory=dict)


HEADRACE = Peer("headrace", "headrace")
MALLOC = (
    "glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=4000000000"
    ":glibc.malloc.mmap_threshold=33554432"
)
PEERS = {
    "ts": Peer("TensorStore", "tensorstore"),
    "ts-sync": Peer("TensorStore, both syncing", "tensorstore", sync=True),
    "ts-malloc": Peer(
        "TensorStore with huge pages", "tensorstore", environment={"GLIBC_TUNABLES": MALLOC}
    ),
    "ts-default": Peer("TensorStore untuned", "tensorstore-default"),
    "zarr": Peer("zarr-python", "zarr"),
    "zarrs": Peer("zarr-python with zarrs", "zarrs"),
    "reencode": Peer("zarrs_reencode", "zarrs_reencode"),
    "z5py": Peer("z5py", "z5py"),
    "zarrista": Peer("zarrista", "zarrista"),
    "cubed": Peer("cubed", "cubed"),
    "obstore": Peer("obstore", "obstore"),
    "zarr-obstore": Peer("zarr-python on obstore", "obstore-zarr"),
    "netcdf4": Peer("netCDF4", "netCDF4"),
}


@dataclass(frozen=True)
class Row:
    workload: str
    job: Copy | Read
    peers: tuple[str, ...] = ("ts", "zarr", "zarrs", "reencode", "ts-default", "ts-sync")
    scale: float = 1  # Of the workload, before --scale.
    slow: bool = False  # Without a peer to compare with, one round is enough.
    sync: bool = False
    cold: bool = False  # The inputs are dropped from the page cache before each run.
    # Speed-ups over single peers that are targets. Those peers run in every round.
    targets: dict[str, float] = field(default_factory=dict)


def make_rows(scale: float) -> dict[str, Row]:
    cube, shard = (64,) * 3, (512,) * 3
    slab = (512, 1024, 1024)
    square, sheet, plane = (1, 1, 1, 64, 64), (1, 1, 1, 512, 512), (1, 1, 1, 5632, 3072)
    lz4, steps = "blosc-lz4:5", scaled(1024, scale)
    libraries = ("ts", "zarr", "zarrs")
    corners = list(
        itertools.product(range(0, scaled(512, scale) - 63, 64), *[range(0, 1536, 64)] * 2)
    )
    random.Random(0).shuffle(corners)
    by_block = ("through NumPy", "block by block", "a transaction a block")
    tokens = Copy(
        chunks=(1 << 18,),
        shards=(1 << 27,),
        codec=lz4,
        memory=64 * MIB,
        block=(1 << 27,),
        methods=(*by_block, "one transaction"),
        first=(scaled(1 << 28, scale),),
        at=(1376090583,),
    )
    planes = Copy(cube, shard, lz4, 128 * MIB, slab)
    return {
        "planes": Row("planes", planes, (*Row.peers, "ts-malloc")),
        "planes-cold": Row("planes", planes, ("ts",), cold=True),
        "planes-zstd": Row(
            "planes", Copy(cube, shard, "blosc-zstd:5", 256 * MIB, slab), (*libraries, "reencode")
        ),
        "cubes": Row(
            "cubes", Copy(cube, shard, lz4, 64 * MIB, shard, methods=by_block, passes_through=True)
        ),
        "tokens": Row("tokens", tokens, (*libraries, "ts-default", "ts-sync")),
        # Every new chunk needs every old one, so a peer does best to hold the whole array.
        "rechunk": Row(
            "maps",
            Copy((steps, 12, 12), (steps, 120, 120), lz4, 128 * MIB, (steps, 360, 720)),
            (*libraries, "reencode", "cubed", "ts-default"),
        ),
        # A shard needs every plane, so a peer either holds them all or decodes each one 66 times.
        # TensorStore's plain copy of this, or of fullsize, can exhaust the machine.
        "wide": Row(
            "wide",
            Copy(cube, shard, "zstd:1", 256 * MIB, (512, 5632, 3072), spills=True),
            peers=("ts",),
            scale=4,
            slow=True,
        ),
        "fullsize-slice": Row(
            "fullsize",
            Copy(square, sheet, lz4, 256 * MIB, plane, 4, by_block, (1, 1, scaled(64, scale))),
            peers=("ts", "ts-sync"),
        ),
        "fullsize-3d": Row(
            "fullsize",
            Copy((1, 1, *cube), (1, 1, *shard), lz4, 256 * MIB, (1, 1, *slab), sampled=True),
            peers=(),
            slow=True,
            sync=True,
        ),
        "fullsize-2d": Row(
            "fullsize",
            Copy(square, sheet, lz4, 256 * MIB, plane, sampled=True),
            peers=(),
            slow=True,
            sync=True,
        ),
        "write-all": Row(
            "planes", Copy(cube, shard, lz4, 0, (512, 1536, 1536), from_memory=True), libraries
        ),
        "read-all": Row("cubes", Read(((slice(None),),)), (*libraries, "z5py", "zarrista")),
        "random-chunks": Row(
            "cubes",
            Read(
                tuple(tuple(slice(at, at + 64) for at in corner) for corner in corners[:2000]),
                methods=("in one call", "as a chunk"),
            ),
            (*libraries, "z5py", "zarrista"),
            targets={"zarrista": 1.2},
        ),
        "genotypes": Row(
            "genotypes",
            Read(((slice(None),),), array="calls", server="slow"),
            peers=("ts", "zarrista", "ts-default"),
        ),
        "tls": Row("raw", Read(((slice(None),),), server="tls"), ("obstore", "zarr-obstore")),
        "bigchunk": Row(
            "bigchunk",
            Read(
                tuple((0, row) for row in range(100, 7168, 800)),
                methods=("in one call",),
                pause=0.1,
            ),
            peers=(*libraries, "zarrista"),
        ),
        "netcdf": Row("climate", Read(((slice(None),),), array="t2m.nc/t2m"), peers=("netcdf4",)),
    }
