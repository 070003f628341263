"""Groups on servers: what is found where nothing can be listed, and how many requests it takes."""

import json
import pickle
import shutil
import warnings

import netCDF4
import pytest
import zarr
from numpy.testing import assert_array_equal

import headrace as hr
from fault_server import Reply, Rule, files
from group_samples import (
    ARRAYS,
    NODES,
    VALUES,
    arrays_in,
    consolidate,
    edit,
    write_many,
    write_sample,
)

VERSIONS = pytest.mark.parametrize("version", [2, 3])


def missed():
    return pytest.warns(hr.HeadraceWarning, match="cannot be listed")


def write_plate(path, version):
    def group(name, **ome):
        attributes = {"ome": {"version": "0.5", **ome}} if version == 3 else ome
        return zarr.create_group(path, path=name, zarr_format=version, attributes=attributes)

    def image(name):
        levels = [{"datasets": [{"path": "s/0"}, {"path": "./1/"}]}]
        made = group(name, multiscales=levels)
        for level in ("s/0", "1"):
            made.create_array(level, data=VALUES)

    group("", plate={"rows": [{"name": "A"}, {"name": "B"}], "wells": [{"path": "A/1"}]})
    group("A/1", well={"images": [{"path": "f 0#"}]})
    image("A/1/f 0#")
    group("A/1/f 0#/labels", labels=["cells"])
    image("A/1/f 0#/labels/cells")
    (path / "OME").mkdir()
    (path / "OME/METADATA.ome.xml").write_text("<OME/>")
    (path / "ro-crate-metadata.json").write_text("{}")
    return path


@VERSIONS
def test_consolidated_metadata_opens_any_number_of_arrays(tmp_path, serve, version):
    consolidate(write_many(tmp_path / "g.zarr", 40, version))
    server = serve(files(tmp_path))
    group = hr.open(f"{server.url}/g.zarr")
    with warnings.catch_warnings(action="error"):
        assert len(group.members()) == 40
        assert [group[name].attrs["unit"] for name in group] == ["K"] * 40
    assert len(server.log) <= {2: 6, 3: 2}[version]
    with pytest.raises(hr.UnsupportedError, match="neither consolidated nor OME metadata"):
        list(hr.open(f"{server.url}/g.zarr", consolidated=False))


@VERSIONS
def test_a_subgroup_uses_the_consolidated_metadata_above_it(tmp_path, serve, version):
    consolidate(write_sample(tmp_path / "g.zarr", version))
    url = serve(files(tmp_path)).url + "/g.zarr"
    assert list(hr.open(url).members()) == NODES
    for group in (hr.open(url)["a"], hr.open(f"{url}/a")):
        assert list(group.members()) == ["b", "b/deep", "x"]
        assert_array_equal(group["b/deep"][...], VALUES)


@VERSIONS
def test_a_copy_takes_only_names_from_consolidated_metadata(tmp_path, serve, version):
    path = consolidate(write_sample(tmp_path / "g.zarr", version))
    zarr.open_array(path / "2", mode="r+").resize((8, 6))
    (path / "10" / {2: ".zarray", 3: "zarr.json"}[version]).unlink()
    with missed(), pytest.warns(hr.HeadraceWarning, match="10: is known only from consolidated"):
        hr.copy(serve(files(tmp_path)).url + "/g.zarr", tmp_path / "out.zarr")
    out = zarr.open_group(tmp_path / "out.zarr")
    assert out["2"].shape == (8, 6)
    assert_array_equal(out["10"][...], VALUES)


@VERSIONS
@pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")
def test_ome_metadata_leads_to_all_of_a_plate(tmp_path, serve, version):
    path = write_plate(tmp_path / "p.zarr", version)
    url = serve(files(tmp_path)).url + "/p.zarr"
    with missed():
        members = hr.open(f"{url}?signature=s").members()
        assert list(members) == list(hr.open(path).members())
        assert list(hr.open(f"{url}/A")) == list(hr.open(url)["A"]) == ["1"]
        hr.copy(url, tmp_path / "out.zarr")
    deepest = pickle.loads(pickle.dumps(members["A/1/f 0#/labels/cells/s/0"]))
    assert_array_equal(deepest[...], VALUES)
    assert hr.verify(tmp_path / "out.zarr", path)
    assert (tmp_path / "out.zarr/OME/METADATA.ome.xml").read_text() == "<OME/>"
    assert (tmp_path / "out.zarr/ro-crate-metadata.json").read_text() == "{}"


def test_the_corpus_is_found_over_http_as_on_a_disk(shared, serve):
    url = serve(files(shared / "corpus")).url
    for line in (shared / "corpus/groups.jsonl").read_text().splitlines():
        entry = json.loads(line)
        if entry["kind"].startswith(("ome", "bioformats", "netcdf")):
            with warnings.catch_warnings(action="ignore"):
                found = list(hr.open(f"{url}/{entry['path']}").members())
                assert found == list(hr.open(shared / "corpus" / entry["path"]).members())


@pytest.mark.parametrize("count", [0, 1, 5, 8])
def test_series_are_counted(tmp_path, serve, count):
    root = zarr.create_group(tmp_path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    root.create_group("OME", attributes={"series": ["extra"]})
    for name in [*map(str, range(count)), "extra"]:
        root.create_group(name)
    with missed():
        assert list(hr.open(serve(files(tmp_path)).url)) == [
            *map(str, range(count)),
            "OME",
            "extra",
        ]


def test_paths_in_metadata_never_lead_outside_the_group(tmp_path, serve):
    paths = ["../secret", "/secret", "a/../../secret", "", ".", "absent", "2"]
    path = consolidate(write_sample(tmp_path / "g.zarr", 2))
    document = json.loads((path / ".zmetadata").read_text())["metadata"]["2/.zarray"]
    edit(path / ".zmetadata", metadata={"../secret/.zarray": document})
    edit(path / ".zattrs", multiscales=[{"datasets": [{"path": path} for path in paths]}, 7])
    server = serve(files(tmp_path))
    with pytest.warns(hr.HeadraceWarning) as caught:
        assert arrays_in(hr.open(f"{server.url}/g.zarr", "r+")) == ["2"]
    messages = [str(warning.message) for warning in caught]
    assert sum("no path inside it" in message for message in messages) == 6
    assert any("absent: is named in the attributes, but absent" in text for text in messages)
    assert not server.requests("secret")


def test_a_server_whose_groups_never_end(serve):
    node = {"zarr_format": 3, "node_type": "group", "attributes": {"labels": ["again"]}}
    group = hr.open(serve(lambda request: Reply(200, json.dumps(node))).url)
    with missed(), pytest.raises(hr.UnsupportedError, match="more than 64 levels deep"):
        group.members()


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_the_variables_of_a_file_share_their_requests(tmp_path, serve, format):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=format) as file:
        file.createDimension("x", 6)
        for number in range(60):
            file.createVariable(f"v{number}", "i4", ("x",))[:] = number
    server = serve(files(tmp_path))
    members = hr.open(f"{server.url}/a.nc").members()
    assert len(members) == 60 and len(server.log) <= 5
    assert members["v59"][0] == 59


def test_a_bucket_is_searched_side_by_side_without_listing_chunks(tmp_path, serve, service):
    bucket = service.new_bucket()
    service.upload_folder(write_sample(tmp_path / "g.zarr"), bucket, "g.zarr")
    # No request for a member of the root is answered until all four have come.
    together = Rule(r"GET .*g\.zarr(/|%2F)[0-9a-z]+(/|%2F)zarr\.json", gather=4, times=4)
    server = serve(service.backend, [together])
    url = f"{service.scheme}://{bucket}/g.zarr"
    members = hr.open(url, storage_options=service.options(server.url)).members()
    assert list(members) == NODES
    assert len(server.requests("delimiter=")) == len(server.requests("prefix=")) == 4
    assert len(server.log) == 4 + 1 + len(NODES)
    assert_array_equal(members["a/b/deep"][...], VALUES)


def test_a_copy_from_a_bucket_trusts_its_listing(tmp_path, minio):
    path = consolidate(write_sample(tmp_path / "g.zarr", 2))
    shutil.move(path / "10", path / "new")
    bucket = minio.new_bucket()
    minio.upload_folder(path, bucket, "g.zarr")
    group = hr.open(f"s3://{bucket}/g.zarr", storage_options=minio.options())
    assert "10" in list(group)
    hr.copy(group, tmp_path / "out.zarr")
    assert arrays_in(hr.open(tmp_path / "out.zarr")) == ["2", "a/b/deep", "a/x", "new"]


def test_members_share_the_groups_credentials(tmp_path, minio):
    bucket = minio.new_bucket()
    minio.upload_folder(write_sample(tmp_path / "g.zarr"), bucket, "g.zarr")
    keys, asked = minio.options(), []
    options = {"endpoint": keys.pop("endpoint"), "credentials": lambda: asked.append(1) or keys}
    members = hr.open(f"s3://{bucket}/g.zarr", storage_options=options).members()
    for name in ARRAYS:
        assert_array_equal(members[name][...], VALUES)
    assert asked == [1]


@VERSIONS
def test_a_bucket_that_may_not_be_listed(tmp_path, minio, version):
    path = write_plate(tmp_path / "p.zarr", version)
    bucket = minio.new_bucket(public=["GetObject"])
    minio.upload_folder(path, bucket, "p.zarr")
    group = hr.open(f"s3://{bucket}/p.zarr", storage_options={"endpoint": minio.url, "anon": True})
    with missed():
        assert arrays_in(group) == arrays_in(hr.open(path))


def test_a_forbidden_array_is_not_taken_for_an_absent_one(tmp_path, serve):
    write_plate(tmp_path / "p.zarr", 3)
    server = serve(files(tmp_path), [Rule("cells/1/", reply={"status": 403})])
    with missed(), pytest.raises(PermissionError, match="cells/1"):
        hr.copy(f"{server.url}/p.zarr", tmp_path / "out.zarr")


@VERSIONS
def test_changes_in_a_bucket_reach_its_consolidated_metadata(tmp_path, service, version):
    bucket = service.new_bucket()
    service.upload_folder(consolidate(write_sample(tmp_path / "g.zarr", version)), bucket, "g")
    url, options = f"{service.scheme}://{bucket}/g", service.options()
    array = hr.open(url, "r+", options)["a/x"]
    array.resize((1, 6))
    array[0] = 5
    hr.create(f"{url}/p/q", (3,), "u1", storage_options=options)
    members = hr.open(url, storage_options=options).members()
    assert list(members) == [*NODES, "p", "p/q"] and members["p/q"].format == f"zarr{version}"
    assert members["a/x"][...].tolist() == [[5] * 6]
