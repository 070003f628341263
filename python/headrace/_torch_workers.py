"""How a DataLoader's workers know which epoch to run."""

from typing import Any

import torch

# Bounds the ranks on one machine, and the workers of each one's DataLoader.
_MAX_PROCESSES = 256


class WorkerEpochs:
    """Each worker's next epoch, in shared memory, since a worker has only a copy of the loader.

    There is a row for each rank, because ranks may have been forked or spawned with one loader. An
    entry is that epoch plus one, negated if a worker wrote it, or zero to go by the worker's copy.
    """

    def __init__(self) -> None:
        shape = (_MAX_PROCESSES, _MAX_PROCESSES)
        self.__setstate__((torch.zeros(shape, dtype=torch.int64, device="cpu"),))

    def __getstate__(self) -> tuple[torch.Tensor]:
        return (self._shared,)

    def __setstate__(self, state: tuple[torch.Tensor]) -> None:
        self._shared = state[0].share_memory_()
        # Unlike the tensor, this can be changed whether or not it was made in inference mode.
        self._rows = self._shared.numpy()

    def choose(self, rank: int, epoch: int | None) -> None:
        self._rows[rank % _MAX_PROCESSES] = 0 if epoch is None else epoch + 1

    def have_run(self, rank: int) -> bool:
        return bool((self._rows[rank % _MAX_PROCESSES] < 0).any())

    def take(self, rank: int, worker: Any, own_next: int) -> int:
        """The epoch for a worker's loop. Its next loop gets the one after."""
        row = self._rows[rank % _MAX_PROCESSES]
        epoch = abs(int(row[worker.id])) - 1 if row[worker.id] else own_next
        row[worker.id] = -(epoch + 2)
        if worker.id == 0:
            # A later DataLoader may have more workers.
            row[worker.num_workers :] = row[0]
        return epoch
