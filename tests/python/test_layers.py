"""C++ includes follow the layers in docs/architecture.md, and Python imports form no cycle."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = "include/headrace"
# From the page's table, in its order.
LAYERS = re.findall(
    r"^\| `(include/headrace|src/\w+)`[^|]*\|",
    (ROOT / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0],
    re.MULTILINE,
)
# These move bytes, and know nothing of the values that the kernels work on.
WITHOUT_KERNELS = {"src/codec", "src/store"}
# The fronts work through the public API. The command is also a process, with a terminal to drive.
FRONTS = {
    "src/cli": {PUBLIC, "src/base", "src/runtime"},
    # It takes fill values as JSON, which only the formats parse.
    "src/c": {PUBLIC, "src/base", "src/format"},
    "python/native": {PUBLIC},
    "examples": {PUBLIC},
}
# Stands in for parts of other layers, where a build leaves those out.
STAND_INS = "src/stubs"
SYSTEM_HEADER = re.compile(r"(sys/\w+|unistd|fcntl|dirent|pthread|poll|spawn|windows|io)\.h")


def includes(folder):
    """Each file with each header that it includes."""
    for file in sorted((ROOT / folder).rglob("*")):
        if file.suffix in (".c", ".cc", ".h"):
            for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', file.read_text(), re.M):
                yield file.relative_to(ROOT), header


def folder_of(file, header):
    """The layer or front that has the header, or None if it is not ours."""
    for start in (ROOT / file.parent, ROOT / "src", ROOT / "include"):
        if (start / header).is_file():
            return "/".join((start / header).resolve().relative_to(ROOT).parts[:-1][:2])
    return None


def allowed_in(folder):
    if folder in FRONTS:
        return FRONTS[folder]
    if folder == STAND_INS:
        return set(LAYERS[: LAYERS.index("src/plan")])
    above = set(LAYERS[: LAYERS.index(folder)])
    return above - {"src/kernel"} if folder in WITHOUT_KERNELS else above


def test_every_folder_has_its_place():
    folders = {f"src/{path.name}" for path in (ROOT / "src").iterdir() if any(path.rglob("*.cc"))}
    assert folders - {STAND_INS} == set(LAYERS) - {PUBLIC, STAND_INS}


@pytest.mark.parametrize("folder", sorted({*LAYERS, *FRONTS, STAND_INS}))
def test_a_folder_includes_only_from_those_above_it(folder):
    allowed = {None, folder, *allowed_in(folder)}
    found = includes(folder)
    assert [f"{file}: {name}" for file, name in found if folder_of(file, name) not in allowed] == []


def test_public_headers_need_only_the_standard_library():
    others = {header for _, header in includes(PUBLIC) if not header.startswith("headrace/")}
    assert others and [header for header in others if not header.isidentifier()] == ["stdint.h"]


def test_one_header_gives_the_whole_api_and_no_plumbing():
    found = [*includes(PUBLIC), *includes("examples")]
    reached = {name for file, name in found if "detail" not in file.parts and "/" in name}
    assert reached == {f"headrace/{file.name}" for file in (ROOT / PUBLIC).glob("*.h")}


def test_only_the_os_files_include_system_headers():
    found = [*includes("src"), *includes("python/native")]
    users = {file.as_posix() for file, header in found if SYSTEM_HEADER.fullmatch(header)}
    assert users and [file for file in users if not re.match(r"src/base/os/", file)] == []


def imported_names(node):
    """The absolute names that code in the package imports when it runs, also inside functions."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = ".".join(filter(None, ["headrace" if node.level else None, node.module]))
        yield from (f"{module}.{alias.name}" for alias in node.names)
    else:
        only_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        for child in node.orelse if only_for_types else ast.iter_child_nodes(node):
            yield from imported_names(child)


def import_order(sources):
    """The modules, each after those that it imports. Raises CycleError if there is none."""
    graph = {}
    for module, source in sources.items():
        names = (name.split(".") for name in imported_names(ast.parse(source)))
        members = {[*parts, ""][1] for parts in names if parts[0] == "headrace"} - {"_native"}
        graph[module] = {member if member in sources else "__init__" for member in members}
    return list(TopologicalSorter(graph).static_order())


def test_the_python_package_has_no_import_cycle():
    files = (ROOT / "python/headrace").glob("*.py")
    order = import_order({file.stem: file.read_text() for file in files})
    assert order.index("errors") < order.index("_array") < order.index("__init__")


@pytest.mark.parametrize(
    "statement", ["from . import a", "from .a import x", "import headrace.a", "from . import x"]
)
def test_a_cycle_is_found_inside_a_function_but_not_among_types(statement):
    sources = {"__init__": "from .a import x", "a": "from .b import y"}
    with pytest.raises(CycleError):
        import_order(sources | {"b": f"def f(): {statement}"})
    assert import_order(sources | {"b": f"if TYPE_CHECKING: {statement}"}) == ["b", "a", "__init__"]
