"""Which share of an epoch this process loads."""

import sys
from dataclasses import dataclass, replace
from typing import Any

from ._arguments import to_integer
from ._run import data_loader_worker
from .errors import InvalidArgumentError


@dataclass(frozen=True)
class Ranks:
    """What is not given comes from PyTorch's process group.

    That is looked up on each use, because Lightning starts its group after the loader is made.
    """

    rank: int | None
    world_size: int | None
    # The group of the process that pickled it. A DataLoader's spawned worker has none of its own.
    inherited: tuple[int, int] | None = None

    @classmethod
    def of(cls, rank: Any, world_size: Any) -> "Ranks":
        return cls(
            None if rank is None else to_integer(rank, "rank"),
            None if world_size is None else to_integer(world_size, "world_size"),
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self, inherited=_process_group()))

    def group(self) -> tuple[int, int]:
        """This process's rank in the group, and the group's size."""
        return _process_group() or (self.inherited if data_loader_worker() else None) or (0, 1)

    def current(self) -> tuple[int, int]:
        """The loader's rank and world size."""
        own_rank, size = self.group()
        world_size = size if self.world_size is None else self.world_size
        if self.rank is not None:
            return self.rank, world_size
        if size > 1 and world_size not in (1, size):
            raise InvalidArgumentError(
                f"world_size is {world_size}, but the process group's is {size}. Give rank too."
            )
        return (own_rank if world_size == size else 0), world_size


def _process_group() -> tuple[int, int] | None:
    # A program that has a group has imported this.
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return distributed.get_rank(), distributed.get_world_size()
