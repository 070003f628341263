"""The xarray backend, engine="headrace". Only xarray imports this."""

import os
import posixpath
from typing import Any

from xarray import Dataset, DataTree
from xarray.backends import BackendEntrypoint

from ._xarray_open import DECODERS, open_datasets


class Backend(BackendEntrypoint):
    """Opens what `headrace.open` does. An array by itself makes a dataset of one variable.

    Beside xarray's own arguments for decoding, it takes:

    Args:
        group: The path of a group below the location.
        consolidated: False ignores consolidated metadata, and True demands it.
        storage_options: Ours, or as fsspec spells them.
        use_zarr_fill_value_as_mask: Whether a Zarr array's fill value marks missing data. By
            default it does in Zarr v2, and not in v3.
        zarr_format: 2 or 3 demands this version of Zarr.
        decode_vlen_strings: False gives the strings of NetCDF-4 and HDF5 as bytes.

    The other arguments of xarray's own engines are accepted where they cannot change the result.
    """

    description = "Open Zarr, N5, NetCDF, HDF5, TIFF and .npy, local or remote, with headrace"
    supports_groups = True
    # xarray passes only the decoders that are listed, and cannot find them behind **options.
    open_dataset_parameters = ("filename_or_obj", "drop_variables", *DECODERS)

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        # Other formats have engines that users already rely on.
        is_path = isinstance(filename_or_obj, str | os.PathLike)
        return is_path and os.fsdecode(filename_or_obj).rstrip("/").endswith(".n5")

    def open_dataset(self, filename_or_obj: Any, **options: Any) -> Dataset:
        return open_datasets(filename_or_obj, nested=False, **options)[""]

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, Dataset]:
        datasets = open_datasets(filename_or_obj, nested=True, **options)
        # As xarray's own engines name them.
        if options.get("group"):
            return {path or ".": dataset for path, dataset in datasets.items()}
        return {posixpath.join("/", path): dataset for path, dataset in datasets.items()}

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> DataTree:
        datasets = self.open_groups_as_dict(filename_or_obj, **options)
        tree = DataTree.from_dict(datasets)
        for path, dataset in datasets.items():
            tree[path].set_close(dataset.close)
        return tree
