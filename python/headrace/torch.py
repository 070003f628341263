"""Loading into PyTorch: a loader of tensors on any device, and a map-style dataset."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, SupportsIndex

import numpy as np
import torch
from numpy.typing import NDArray

from ._arguments import ShapeLike, Size
from ._loader import BaseLoader
from ._loader_fields import Batch, Column, Field, Fields, to_numbers
from ._loader_samples import NumpyBatch, SampleSource, to_ordering
from ._loader_stores import Stores
from ._location import StorageOptions
from ._types import to_dtype
from .errors import Error, InvalidArgumentError, UnsupportedError

__all__ = ["Dataset", "Loader"]

# The CUDA stream for uploads, by device. PyTorch caches a device's memory by stream, so a new
# stream for each epoch would make that cache grow.
_side_streams: dict[torch.device, Any] = {}


class Loader(BaseLoader[Any]):
    """`headrace.Loader`, with batches of tensors on `device`. Iterate it without a DataLoader.

    For a CUDA device, a batch is pinned and uploaded on a stream of its own while the one before
    it is in use. With `cast_on_device`, the default for any device but the CPU, a field that would
    become floats of no fewer bytes goes there as it is stored, and is converted by PyTorch.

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
        self._as_stored = [
            casts and _can_cast_on_device(column) for column in self._samples.columns
        ]

    @property
    def _overlaps(self) -> bool:
        return self.device.type == "cuda"

    def _convert_batch(self, batch: NumpyBatch) -> Batch[Any]:
        tensors = {name: _to_tensor(values) for name, values in batch.items()}
        return Batch(tensors, torch.from_numpy(batch.indices))

    def _batches(self, epoch: int, first: int) -> Generator[Batch[Any], None, None]:
        samples = self._samples
        fields = zip(samples.fields.items(), samples.columns, self._as_stored, strict=True)
        casts = {
            name: _Cast(field, column, self.device)
            for (name, field), column, as_stored in fields
            if as_stored
        }
        with closing(samples.batches(epoch, first, self._as_stored)) as batches:
            if self._overlaps:
                yield from self._overlapped(batches, casts)
                return
            for batch in batches:
                yield self._upload(batch, casts, pinned=False)
                del batch

    def _upload(self, batch: NumpyBatch, casts: dict[str, "_Cast"], pinned: bool) -> Batch[Any]:
        on_host = self._convert_batch(batch)
        moved = dict(on_host)
        for name, values in on_host.items():
            if not isinstance(values, torch.Tensor):
                continue
            # PyTorch keeps pinned buffers in a pool, and reuses each only once its upload is over.
            values = (values.pin_memory() if pinned else values).to(
                self.device, non_blocking=pinned
            )
            moved[name] = casts[name](values) if name in casts else values
        return Batch(moved, on_host.indices)

    def _overlapped(
        self, batches: Generator[NumpyBatch, None, None], casts: dict[str, "_Cast"]
    ) -> Generator[Batch[Any], None, None]:
        cuda: Any = torch.cuda
        # A bare "cuda" means the current device, which the loop may change.
        device = cuda.current_stream(self.device).device
        if device not in _side_streams:
            _side_streams[device] = cuda.Stream(device)
        side = _side_streams[device]
        # The casts' constants were uploaded on the caller's stream, and are freed from there.
        side.wait_stream(cuda.current_stream(device))

        def begin_upload() -> tuple[Batch[Any], Any] | None:
            batch = next(batches, None)
            if batch is None:
                return None
            with cuda.stream(side):
                return self._upload(batch, casts, pinned=True), side.record_event()

        try:
            pending = begin_upload()
            while pending is not None:
                (batch, uploaded), failure = pending, None
                try:
                    pending = begin_upload()
                except Error as error:
                    failure = error
                stream = cuda.current_stream(device)
                stream.wait_event(uploaded)
                for values in batch.values():
                    if isinstance(values, torch.Tensor):
                        # Or the side stream would reuse its memory while the step still reads it.
                        values.record_stream(stream)
                yield batch
                if failure is not None:
                    raise failure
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
        memory: Size | None = None,
        threads: int | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        ordering = to_ordering(sample_ndim, patch, stride)
        self._samples = SampleSource(stores, fields, ordering, 0, memory, threads, storage_options)

    def __len__(self) -> int:
        return self._samples.handle.samples

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[dict[str, Any]]:
        batch = self._samples.read(indices)
        tensors = {name: _to_tensor(values) for name, values in batch.items()}
        return [
            {name: values[row] for name, values in tensors.items()}
            for row in range(len(batch.indices))
        ]


class _Cast:
    """A field's conversion, in PyTorch's operations."""

    def __init__(self, field: Field, column: Column, device: torch.device) -> None:
        self._axes = (0, *(axis + 1 for axis in column.axes))
        self._dtype = _to_tensor(np.empty(0, column.code)).dtype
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
    stored, wanted = to_dtype(column.stored_code), to_dtype(column.code)
    if wanted.kind != "f" or stored.itemsize > wanted.itemsize:
        return False
    return isinstance(_to_tensor(np.empty(0, stored)), torch.Tensor)


def _to_tensor(values: NDArray[Any]) -> Any:
    try:
        return torch.from_numpy(values)
    except TypeError:
        return values
