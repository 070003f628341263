"""The xarray backend, engine="headrace". Only xarray imports this."""

import os
import posixpath
from collections.abc import Iterable
from typing import Any

from xarray import Dataset, DataTree
from xarray.backends import BackendEntrypoint

from ._location import StorageOptions
from ._xarray_open import open_datasets


class Backend(BackendEntrypoint):
    """Opens what `headrace.open` does. An array by itself makes a dataset of one variable.

    Beside xarray's own arguments for decoding, it takes:

    Args:
        group: The path of a group below the location.
        consolidated: False ignores consolidated metadata, and True demands it.
        storage_options: Ours, or as fsspec spells them.
        use_zarr_fill_value_as_mask: Whether a Zarr array's fill value marks missing data. By
            default it does in Zarr v2, and not in v3.
    """

    description = "Open Zarr, N5, NetCDF, HDF5, TIFF and .npy, local or remote, with headrace"
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        # Other formats have engines that users already rely on.
        is_path = isinstance(filename_or_obj, str | os.PathLike)
        return is_path and os.fsdecode(filename_or_obj).rstrip("/").endswith(".n5")

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        concat_characters: Any = True,
        decode_coords: Any = True,
        use_cftime: Any = None,
        decode_timedelta: Any = None,
        group: str | None = None,
        consolidated: bool | None = None,
        storage_options: StorageOptions | None = None,
        use_zarr_fill_value_as_mask: bool | None = None,
    ) -> Dataset:
        return open_datasets(
            filename_or_obj,
            nested=False,
            group=group,
            consolidated=consolidated,
            storage_options=storage_options,
            use_zarr_fill_value_as_mask=use_zarr_fill_value_as_mask,
            drop_variables=drop_variables,
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            concat_characters=concat_characters,
            decode_coords=decode_coords,
            use_cftime=use_cftime,
            decode_timedelta=decode_timedelta,
        )[""]

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, Dataset]:
        datasets = open_datasets(filename_or_obj, nested=True, **options)
        # As xarray's own engines name them.
        if options.get("group"):
            return {path or ".": dataset for path, dataset in datasets.items()}
        return {posixpath.join("/", path): dataset for path, dataset in datasets.items()}

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> DataTree:
        return DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))
