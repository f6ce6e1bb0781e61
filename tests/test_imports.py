"""Imports point one way, those inside functions and those for type checking included."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(["abl", *path.relative_to(ROOT).with_suffix("").parts[top == "abl" :]]).removesuffix(
        ".__init__"
    ): path
    for top in ("abl", "kb", "cli")
    for path in (ROOT / top).rglob("*.py")
}


def imported(module):
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {member if member in FILES else node.module for member in members}
    return names


IMPORTS = {module: imported(module) for module in FILES}


def folder(module):
    """The modules that lie directly in abl/ each count as a folder."""
    return ".".join(module.split(".")[:2])


@pytest.mark.parametrize("unit", [str, folder], ids=["files", "folders"])
def test_there_is_no_circle(unit):
    graph = TopologicalSorter()
    for module, names in IMPORTS.items():
        graph.add(unit(module), *{unit(name) for name in names if name in FILES} - {unit(module)})
    try:
        graph.prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_kb_stands_alone_and_without_torch():
    names = {name for module in FILES if folder(module) == "abl.kb" for name in IMPORTS[module]}
    assert {folder(name) for name in names if name in FILES} == {"abl.kb"}
    assert "torch" not in {name.partition(".")[0] for name in names}


def test_nothing_asks_which_engine_it_has():
    asked = [
        f"{path}:{node.lineno}"
        for path in FILES.values()
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) == "isinstance"
        and "Engine" in ast.unparse(node.args[1])
    ]
    assert not asked
