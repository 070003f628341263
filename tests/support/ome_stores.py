"""OME-Zarr stores that zarr-python writes, and the checks of others on those that we write."""

import json
import warnings
from pathlib import Path

import numpy as np
import zarr

import headrace as hr

TYPES = {"t": "time", "c": "channel"}
NODE_FILES = {"zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata", "attributes.json"}


def convert(source, target, **options):
    """Copies, and returns the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        hr.copy(source, target, sync=False, **options)
    return [str(each.message) for each in caught if each.category is hr.HeadraceWarning]


def ramp(shape, dtype="u2"):
    return (np.arange(np.prod(shape, dtype=int)) % 251).astype(dtype).reshape(shape)


def new_group(path, attributes=None, version=2):
    return zarr.create_group(path, zarr_format=version, attributes=attributes or {})


def multiscale(axes, shape, paths=("0", "1"), scale=None):
    """An entry of "multiscales" in 0.4, whose levels halve the last two axes."""
    scale = scale or [1.0] * len(shape)
    return {
        "version": "0.4",
        "axes": [{"name": name, "type": TYPES.get(name, "space")} for name in axes],
        "datasets": [
            {
                "path": path,
                "coordinateTransformations": [
                    {"type": "scale", "scale": [*scale[:-2], *(s * 2**level for s in scale[-2:])]}
                ],
            }
            for level, path in enumerate(paths)
        ],
    }


def add_levels(group, shape, paths=("0", "1"), dtype="u2", **options):
    for level, path in enumerate(paths):
        values = ramp(shape, dtype)[..., :: 2**level, :: 2**level]
        group.create_array(path, data=values, **{"chunks": values.shape, **options})


def write_image(path, axes, shape, paths=("0", "1"), scale=None, attributes=None, **options):
    entry = multiscale(axes, shape, paths, scale)
    group = new_group(path, {"multiscales": [entry], **(attributes or {})})
    add_levels(group, shape, paths, **options)
    return group


def write_label(image, axes, shape, paths=("0", "1"), scale=None):
    new_group(image / "labels", {"labels": ["cells"]})
    label = {"version": "0.4", "colors": [{"label-value": 1, "rgba": [255, 0, 0, 255]}]}
    write_image(image / "labels/cells", axes, shape, paths, scale, {"image-label": label})


def attributes_of(path):
    return zarr.open(path, mode="r").attrs.asdict()


def ome_of(path):
    attributes = attributes_of(path)
    return attributes["ome"] if Path(path, "zarr.json").exists() else attributes


def group_paths(root):
    marks = [*root.rglob(".zgroup")]
    marks += [
        m for m in root.rglob("zarr.json") if json.loads(m.read_text())["node_type"] == "group"
    ]
    return sorted(mark.parent for mark in marks)


def assert_models_accept(root):
    """ome-zarr-models checks each group that has OME-Zarr's keys, with all that it lists."""
    from ome_zarr_models import v04, v05, v06

    root, models = Path(root), v04
    if (root / "zarr.json").exists():
        models = v06 if attributes_of(root).get("ome", {}).get("version") == "0.6" else v05
    kinds = {"multiscales": models.Image, "image-label": models.ImageLabel}
    kinds |= {"plate": models.HCS, "well": models.Well, "labels": models.Labels}
    kinds |= {"scene": v06.Scene} if models is v06 else {}
    checked = 0
    for path in group_paths(root):
        attributes = attributes_of(path)
        for key in kinds.keys() & (attributes if models is v04 else attributes.get("ome", {})):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "'version' field not specified")
                kinds[key].from_zarr(zarr.open_group(path, mode="r"))
            checked += 1
    assert checked > 0


def assert_schemas_accept(root, shared, strict=False):
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    nested = (root / "zarr.json").exists()
    folder = shared / "corpus/ngff-schemas" / ("0.5" if nested else "0.4")
    schemas = {file.stem: json.loads(file.read_text()) for file in folder.glob("*.schema")}
    registry = Registry().with_resources(
        (schema["$id"], DRAFT202012.create_resource(schema)) for schema in schemas.values()
    )
    kinds = {"multiscales": "strict_image" if strict else "image", "image-label": "label"}
    kinds |= {"plate": "plate", "well": "well", "bioformats2raw.layout": "bf2raw", "series": "ome"}
    checked = 0
    for path in group_paths(root):
        attributes = attributes_of(path)
        assert not (nested and kinds.keys() & attributes), path
        for key in kinds.keys() & (attributes.get("ome", {}) if nested else attributes):
            Draft202012Validator(schemas[kinds[key]], registry=registry).validate(attributes)
            checked += 1
    assert checked > 0
