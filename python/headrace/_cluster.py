"""Inside a Dask or DataLoader worker, the defaults follow that worker's share of the machine."""

import os
import sys

from . import _native

# The process for which that has been seen to. A forked child is another one.
_settled: int | None = None


def follow_worker() -> None:
    """Quick enough for every call. It imports nothing: a worker has loaded its own package."""
    global _settled
    if _settled != os.getpid() and (share := _loader_share() or _dask_share()):
        _native.keep_to_share(*share)
        _settled = os.getpid()


def _loader_share() -> tuple[int, None, None] | None:
    ask = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    worker = ask and ask()
    return (worker.num_workers, None, None) if worker else None


def _dask_share() -> tuple[int, int | None, int] | None:
    ask = getattr(sys.modules.get("distributed"), "get_worker", None)
    if ask is None:
        return None
    try:
        worker = ask()
    except ValueError:
        return None
    # Such workers are threads of the user's own process, and share its one budget.
    if worker.address.startswith("inproc:"):
        return None
    threads = worker.state.nthreads
    workers = max((os.cpu_count() or 1) // threads, 1)
    return workers, worker.memory_manager.memory_limit or None, threads
