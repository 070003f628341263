"""headrace as the codec pipeline of zarr-python, for code that stays as it is.

    zarr.config.set({"codec_pipeline.path": "headrace.zarr.Pipeline"})

zarr-python imports this module whether or not that is set, so it imports nothing of headrace until
an array uses the pipeline.
"""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from zarr.core.codec_pipeline import BatchedCodecPipeline

__all__ = ["Pipeline", "PipelineStats", "stats"]

_logger = logging.getLogger(__name__)


@dataclass
class PipelineStats:
    """Counts the selections that this process has read and written through the pipeline."""

    reads: int = 0
    writes: int = 0
    fallbacks: Counter[str] = field(default_factory=Counter)
    """Those that went to zarr-python's own pipeline instead, by the reason why."""


_stats = PipelineStats()


def stats() -> PipelineStats:
    """The counts so far. The logger "headrace.zarr" has a debug line for each fallback."""
    return replace(_stats, fallbacks=_stats.fallbacks.copy())


class _EngineRef:
    """Holds an array's engine, which is neither pickled nor compared."""

    def __init__(self, metadata: Any) -> None:
        self._metadata = metadata
        self._engine: Any = None

    async def serve(
        self, batch: list[Any], buffer: Any, drop_axes: tuple[int, ...], writes: bool
    ) -> bool:
        """Returns False if zarr-python must do it."""
        if self._engine is None:
            try:
                from ._pipeline_engine import Engine
            except ImportError as error:
                _note_fallback(batch, "headrace cannot be loaded", str(error))
                return False
            self._engine = Engine(self._metadata)
        if refusal := await self._engine.serve(batch, buffer, drop_axes, writes):
            _note_fallback(batch, *refusal)
            return False
        _stats.writes += writes
        _stats.reads += not writes
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._metadata,)


def _note_fallback(batch: list[Any], reason: str, detail: str) -> None:
    _stats.fallbacks[reason] += 1
    where = getattr(batch[0][0], "path", "a chunk")
    _logger.debug("zarr-python's own pipeline takes %r: %s", where, detail or reason)


@dataclass(frozen=True)
class Pipeline(BatchedCodecPipeline):
    """Hands each whole selection to headrace, or else to the default pipeline."""

    engine: _EngineRef = field(compare=False, repr=False)

    @classmethod
    def from_codecs(cls, codecs: Any, *, batch_size: int | None = None) -> Any:
        # Without an array, as within a shard that zarr-python reads itself, there are only chunks.
        return BatchedCodecPipeline.from_codecs(codecs, batch_size=batch_size)

    @classmethod
    def from_array_metadata_and_store(cls, array_metadata: Any, store: Any) -> "Pipeline":
        from zarr.core.array import create_codec_pipeline

        default = create_codec_pipeline(array_metadata)
        inherited = (getattr(default, each.name) for each in fields(BatchedCodecPipeline))
        return cls(*inherited, engine=_EngineRef(array_metadata))  # type: ignore[misc]

    def evolve_from_array_spec(self, array_spec: Any) -> Any:
        return self.from_codecs(self).evolve_from_array_spec(array_spec)

    async def read(
        self, batch_info: Iterable[Any], out: Any, drop_axes: tuple[int, ...] = ()
    ) -> Any:
        batch = list(batch_info)
        if batch and await self.engine.serve(batch, out, drop_axes, writes=False):
            # zarr-python looks at this only if chunks must not be missing, and then none was.
            return ({"status": "present"},) * len(batch)
        return await super().read(batch, out, drop_axes)

    async def write(
        self, batch_info: Iterable[Any], value: Any, drop_axes: tuple[int, ...] = ()
    ) -> None:
        batch = list(batch_info)
        if batch and not await self.engine.serve(batch, value, drop_axes, writes=True):
            await super().write(batch, value, drop_axes)
