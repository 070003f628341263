"""A group as a tree: in the terminal, as JSON and in a notebook."""

import html.parser
import re

import pytest
import zarr

import headrace as hr
from cli_process import info, run
from fault_server import files
from group_samples import (
    ARRAYS,
    NODES,
    VALUES,
    consolidate,
    edit,
    leave_unfinished,
    write_many,
    write_sample,
)

HOSTILE = "<img src=x onerror=alert(1)>\x1b[2J$x$"


def stored_in(folder):
    return sum(file.stat().st_size for file in folder.glob("**/c/*/*"))


def test_the_tree(tmp_path):
    group = hr.create_group(tmp_path / "g.zarr", attrs={"title": "t"})
    for name in ("a/b/x", "a/y"):
        group.create_array(name, (4, 6), "u2", chunks=(2, 3), codec=None, dims=("y", "x"))
    group["a/y"][:2] = 1
    group.create_array("z", (8,), "f4", chunks=(2,), shards=(4,), codec="zstd:3")
    (tmp_path / "g.zarr/a/notes.txt").write_text("notes")
    assert run(["info", tmp_path / "g.zarr"]).stdout.splitlines()[1:] == [
        "  format      zarr3",
        "  kind        group",
        "  holds       3 arrays, 2 groups, 1 other file",
        "  size        128 B",
        "  stored      24 B in 2 objects, ratio 5.33",
        '  attributes  {"title": "t"}',
        "",
        "              shape       type     chunks  shards  codec   size  stored  ratio",
        "  ├─ a/",
        "  │  ├─ b/",
        "  │  │  └─ x  (y=4, x=6)  uint16   (2, 3)          none    48 B     0 B",
        "  │  └─ y     (y=4, x=6)  uint16   (2, 3)          none    48 B    24 B   2.00",
        "  └─ z        (8)         float32  (2,)    (4,)    zstd:3  32 B     0 B",
        "  + a/notes.txt  5 B",
    ]


def test_json_has_every_member_and_the_totals(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    found = info(path)
    assert list(found["members"]) == NODES
    assert (found["node_type"], found["arrays"], found["groups"]) == ("group", 4, 3)
    assert (found["nbytes"], found["stored_objects"]) == (4 * VALUES.nbytes, 16)
    assert found["stored_bytes"] == stored_in(path)
    assert found["members"]["a"]["stored_bytes"] == stored_in(path / "a")
    for name in ARRAYS:
        assert found["members"][name] == info(path / name)
    assert info(path / "empty")["members"] == {}


@pytest.mark.parametrize("version", [2, 3])
def test_side_files_are_all_but_metadata_chunks_and_litter(tmp_path, version):
    path = consolidate(write_sample(tmp_path / "g.zarr", version))
    kept = [".hidden", "2/notes.txt", "2/more/0", "a/attributes.json", "plain/.zattrs", "plain/p/0"]
    for name in [*kept, ".DS_Store", "a/._x", "2/.0123.partial", "2/.headrace-stream/lock"]:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text("{}")
    found = info(path)
    assert found["files"] == dict.fromkeys(kept, 2) and list(found["members"]) == NODES


def test_the_kinds_of_the_corpus(shared):
    kinds = {
        "ome2024-ngff-challenge/2d.zarr": "OME-Zarr 0.4 image",
        "ome2024-ngff-challenge/hcs.zarr": "OME-Zarr 0.4 plate",
        "ome2024-ngff-challenge/bf2raw.zarr": "OME-Zarr bioformats2raw series",
        "ngio/v05/images/test_image_yx.zarr": "OME-Zarr 0.5 image",
        "pizzarr/bcsd.zarr": "xarray dataset",
        "n5/backward/data-3.1.3.n5": None,
    }
    assert {path: info(shared / "corpus" / path)["kind"] for path in kinds} == kinds
    assert info(shared / "corpus/vcztools/sample.vcz")["kind"].startswith("VCF Zarr")


def test_faults_and_unfinished_copies_are_shown_beside_the_rest(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    edit(path / "10/zarr.json", data_type="int3")
    leave_unfinished(path / "new")
    text = run(["info", path]).stdout
    assert re.search(r"─ 10 +cannot be read: zarr.json: .*int3", text)
    assert re.search(r"─ new +unfinished: a copy from .*damaged-source", text)
    members = info(path)["members"]
    assert "int3" in members["10"]["error"] and members["new"]["unfinished"][0]["objects"] == 8
    assert members["2"]["shape"] == [4, 6]


def test_the_parts_of_an_unfinished_copy(tmp_path):
    path = write_sample(tmp_path / "g.zarr")
    (path / "2/c/0/0").write_bytes(b"damaged")
    run(["copy", path, tmp_path / "out.zarr", "--part", "0/2", "--chunks", "1,3"], 1)
    assert [copy.get("part") for copy in info(tmp_path / "out.zarr")["unfinished"]] == [None, "0/2"]
    assert "part 0/2 of a copy" in run(["info", tmp_path / "out.zarr"]).stdout
    with pytest.raises(hr.UnfinishedError, match="Run the parts that have not ended"):
        hr.open(tmp_path / "out.zarr")


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_stored_text_stays_text(tmp_path):
    path = tmp_path / "g.zarr"
    attributes = {HOSTILE: HOSTILE, "multiscales": [{"version": HOSTILE}]}
    inner = zarr.create_group(path, attributes=attributes).create_group(HOSTILE)
    inner.create_array(HOSTILE, shape=(1,), dtype="u1", dimension_names=[HOSTILE])
    inner[HOSTILE].attrs.update(attributes)
    (path / f"{HOSTILE}.txt").touch()
    for flags in ([], ["--json"]):
        text = run(["info", path, *flags]).stdout
        assert "\x1b" not in text and "onerror" in text
    for node in (hr.open(path), hr.open(path)[HOSTILE][HOSTILE]):
        source = node._repr_html_()
        page = Page(source)
        assert "img" not in page.tags and "$x$" not in source and "\x1b" not in source
        assert "<img src=x onerror=alert(1)>" in page.text and "uint8" in page.text


def test_no_secret_of_a_url_is_shown(tmp_path, serve):
    consolidate(write_sample(tmp_path / "g.zarr"))
    url = serve(files(tmp_path)).url.replace("//", "//me:hunter2@") + "/g.zarr?signature=hunter3"
    group = hr.open(url)
    shown = [run(["info", url, *flags]).stdout for flags in ([], ["--json"])]
    shown += [group._repr_html_(), group["a/b/deep"]._repr_html_(), repr(group["a/b/deep"])]
    assert all("deep" in text and "hunter" not in text for text in shown)
    assert "hunter" not in repr(group) and info(url)["stored_bytes"] is None


def test_a_notebook_shows_only_the_start_of_a_large_group(tmp_path, serve):
    path = write_many(tmp_path / "g.zarr", 150)
    edit(path / "v0/zarr.json", data_type="int3")
    text = Page(hr.open(path)._repr_html_()).text
    assert "and 49 more arrays" in text and "int3" in text
    unlisted = hr.open(serve(files(tmp_path)).url + "/g.zarr")
    assert "cannot be listed" in Page(unlisted._repr_html_()).text
