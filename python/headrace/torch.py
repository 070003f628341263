"""Loading into PyTorch: a loader of tensors on any device, and a map-style dataset."""

import dataclasses
import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, SupportsIndex

import numpy as np
import torch

from ._arguments import ShapeLike, Size
from ._loader import BaseLoader
from ._loader_batch import Batch
from ._loader_epoch import Epoch, run_ahead
from ._loader_fields import Column, Field, Fields, to_numbers
from ._loader_order import SampleOrder
from ._loader_samples import Edge, RawBatch, Resources, SampleSource, to_ordering
from ._loader_stores import Stores
from ._location import PathOrUrl, StorageOptions
from ._run import data_loader_worker
from ._torch_workers import WorkerEpochs
from ._types import is_low_precision, to_dtype
from .errors import InvalidArgumentError, UnsupportedError

__all__ = ["Dataset", "Loader"]

# The CUDA stream for uploads, by device. PyTorch caches a device's memory by stream, so a new
# stream for each epoch would make that cache grow.
_side_streams: dict[torch.device, Any] = {}


class Loader(BaseLoader[Any], torch.utils.data.IterableDataset[Batch[Any]]):
    """`headrace.Loader`, with batches of tensors on `device`. It needs no DataLoader.

    For a CUDA device, a batch is decoded into pinned memory, and is uploaded and transformed on a
    stream of its own while the one before it is in use. With `cast_on_device`, the default for any
    device but the CPU, a field that would become floats of no fewer bytes goes there as it is
    stored, and is converted by PyTorch.

    Fields of a type that PyTorch lacks stay NumPy arrays. `load_all` and `read` stay on the CPU.
    """

    def __init__(
        self,
        stores: Stores,
        fields: Fields = None,
        *,
        device: torch.device | str | int = "cpu",
        cast_on_device: bool | None = None,
        **options: Any,
    ) -> None:
        try:
            self.device = torch.device(device)
        except (RuntimeError, TypeError) as error:
            raise InvalidArgumentError(f"{device!r} is not a device: {error}") from None
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise UnsupportedError("PyTorch finds no CUDA device here. Use device='cpu'.")
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            raise InvalidArgumentError(
                f"there is no device {self.device}: PyTorch finds {torch.cuda.device_count()}"
            )
        super().__init__(stores, fields, **options)
        casts = self.device.type != "cpu" if cast_on_device is None else bool(cast_on_device)
        self._as_stored = [casts and _can_cast_on_device(column) for column in self._source.columns]
        self._allocate = _allocate_pinned if self._overlaps else None

    def _use_order(self, order: SampleOrder) -> None:
        super()._use_order(order)
        self._worker_epochs = WorkerEpochs()

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._worker_epochs.choose(self._ranks.group()[0], self.epoch)

    def state_dict(self) -> dict[str, Any]:
        if data_loader_worker() or self._worker_epochs.have_run(self._ranks.group()[0]):
            raise UnsupportedError(
                "the loader's position is not known, since a DataLoader's workers run it. Use"
                " num_workers=0, or no DataLoader: the loader has threads of its own."
            )
        return super().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._worker_epochs.choose(self._ranks.group()[0], self.epoch)

    def __iter__(self) -> Generator[Batch[Any], None, None]:
        if worker := data_loader_worker():
            rank = self._ranks.group()[0]
            super().set_epoch(self._worker_epochs.take(rank, worker, self._epochs.next_start.epoch))
        else:
            self._worker_epochs.choose(self._ranks.group()[0], None)
        return super().__iter__()

    def _own_batches(self, batches: range) -> range:
        worker = data_loader_worker()
        if not worker:
            return batches
        each = math.ceil(len(batches) / worker.num_workers)
        return batches[worker.id * each :][:each]

    @property
    def _overlaps(self) -> bool:
        return self.device.type == "cuda"

    def _to_batch(self, raw: RawBatch) -> Batch[Any]:
        return _to_tensors(raw, self._source)

    def _batches(self, epoch: Epoch) -> Generator[Batch[Any], None, None]:
        fields = zip(
            self._source.fields.items(), self._source.columns, self._as_stored, strict=True
        )
        casts = {
            name: _Cast(field, column, self.device)
            for (name, field), column, as_stored in fields
            if as_stored
        }

        def prepare(raw: RawBatch) -> Any:
            batch = _to_tensors(raw, self._source, self._as_stored)
            for name, values in batch.items():
                if isinstance(values, torch.Tensor):
                    # PyTorch reuses a pinned buffer only once its upload is over.
                    moved = values.to(self.device, non_blocking=self._overlaps)
                    batch[name] = casts[name](moved) if name in casts else moved
            return self._transformed(batch)

        if self._overlaps:
            yield from self._overlapped(prepare(raw) for raw in epoch)
        elif self._transform is not None:
            yield from run_ahead(prepare(raw) for raw in epoch)
        else:
            yield from map(prepare, epoch)

    def _overlapped(self, batches: Iterator[Any]) -> Generator[Any, None, None]:
        """Draws the batches on another thread and another CUDA stream."""
        cuda: Any = torch.cuda
        # A bare "cuda" means the current device, which the loop may change.
        device = cuda.current_stream(self.device).device
        if device not in _side_streams:
            _side_streams[device] = cuda.Stream(device)
        side = _side_streams[device]
        # The casts' constants were uploaded on the caller's stream, and are freed from there.
        side.wait_stream(cuda.current_stream(device))

        def begin_upload() -> tuple[Any, Any] | None:
            with cuda.stream(side):
                batch = next(batches, None)
                return None if batch is None else (batch, side.record_event())

        try:
            with closing(run_ahead(iter(begin_upload, None))) as uploads:
                for batch, uploaded in uploads:
                    stream = cuda.current_stream(device)
                    stream.wait_event(uploaded)
                    for tensor in _tensors_in(batch):
                        # Or the side stream would reuse its memory while the step still reads it.
                        if tensor.device.type == device.type:
                            tensor.record_stream(stream)
                    yield batch
        finally:
            cuda.current_stream(device).wait_stream(side)


class Dataset(torch.utils.data.Dataset[dict[str, Any]]):
    """The samples of a `headrace.Loader` by their numbers, each a dict of tensors.

    It works in a DataLoader's workers, forked or spawned, and reads each batch in one go.
    """

    def __init__(
        self,
        stores: Stores,
        fields: Fields = None,
        *,
        sample_ndim: int | None = None,
        patch: ShapeLike | None = None,
        stride: ShapeLike | None = None,
        edge: Edge = "drop",
        memory: Size | None = None,
        threads: int | None = None,
        cache: PathOrUrl | None = None,
        cache_size: Size | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        ordering = to_ordering(sample_ndim, patch, stride, edge=edge)
        resources = Resources(memory, threads, storage_options, cache, cache_size)
        self._source = SampleSource(stores, fields, ordering, resources)

    def __len__(self) -> int:
        return self._source.handle.samples

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[dict[str, Any]]:
        batch = _to_tensors(self._source.read(indices), self._source)
        return [
            {name: values[row] for name, values in batch.items()}
            for row in range(len(batch.indices))
        ]


class _Cast:
    """A field's conversion, in PyTorch's operations."""

    def __init__(self, field: Field, column: Column, device: torch.device) -> None:
        self._axes = (0, *(axis + 1 for axis in column.axes))
        self._dtype = _torch_dtype(column.code)
        self._compute_dtype = torch.float64 if self._dtype == torch.float64 else torch.float32
        trailing = (1,) * (len(column.shape) - column.channel_axis - 1)

        def constant(value: Any, name: str) -> torch.Tensor | None:
            if value is None:
                return None
            numbers = torch.from_numpy(to_numbers(value, name)).to(self._compute_dtype)
            return numbers.reshape((-1, *trailing) if numbers.numel() > 1 else ()).to(device)

        self._scale = constant(field.scale, "scale")
        self._mean = constant(field.mean, "mean")
        self._std = constant(field.std, "std")

    def __call__(self, stored: torch.Tensor) -> torch.Tensor:
        permuted = stored.permute(self._axes)
        values = torch.empty(permuted.shape, dtype=self._compute_dtype, device=stored.device).copy_(
            permuted
        )
        if self._scale is not None:
            values.mul_(self._scale)
        if self._mean is not None:
            values.sub_(self._mean)
        if self._std is not None:
            values.div_(self._std)
        return values.to(self._dtype)


def _can_cast_on_device(column: Column) -> bool:
    """Whether PyTorch can convert it, and the stored samples are no more to upload."""
    stored, wanted = _torch_dtype(column.stored_code), _torch_dtype(column.code)
    if stored is None or wanted is None or not wanted.is_floating_point:
        return False
    return 2 <= wanted.itemsize >= stored.itemsize


def _torch_dtype(code: str) -> torch.dtype | None:
    """None if PyTorch lacks the type."""
    if is_low_precision(code):
        return getattr(torch, code, None) if "float" in code else None
    dtype = to_dtype(code)
    return getattr(torch, dtype.name, None) if dtype.kind in "biufc" else None


def _to_tensors(raw: RawBatch, source: SampleSource, as_stored: Sequence[bool] = ()) -> Batch[Any]:
    """Makes no copy. A field's bytes are an array, or a tensor of pinned memory."""
    indices = torch.from_numpy(np.frombuffer(raw[0], np.int64).copy())
    fields: dict[str, Any] = {}
    for i, (name, data) in enumerate(zip(source.fields, raw[1], strict=True)):
        column = source.columns[i].as_stored() if as_stored and as_stored[i] else source.columns[i]
        dtype, shape = _torch_dtype(column.code), (len(indices), *column.shape)
        if dtype is None:
            values = data.numpy() if isinstance(data, torch.Tensor) else data
            fields[name] = column.to_array(values, len(indices))
        elif len(indices) == 0:
            fields[name] = torch.empty(shape, dtype=dtype)
        else:
            fields[name] = torch.as_tensor(data, device="cpu").view(dtype).view(shape)
    return Batch(fields, indices)


def _allocate_pinned(size: int) -> tuple[torch.Tensor, int]:
    memory = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)
    return memory, memory.data_ptr()


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """Those of a batch, or of whatever a transform has made of it."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _tensors_in(getattr(value, field.name))
