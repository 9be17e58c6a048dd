"""Imports point one way, and a wheel holds every package."""

import ast
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
# Each part may import only those that it lists.
KNOWS = {
    "support": set(),
    "model": {"support"},
    "trainer": {"support", "model"},
    "hdl": {"support", "model"},
    "boards": {"support", "model", "hdl"},
    "sim": {"support", "model", "hdl", "boards"},
    "studies": {"support", "model", "trainer"},
    "cli": {"support", "model", "trainer", "hdl", "boards", "sim", "studies"},
}
# Each folder or loose file may import only those before it.
LAYERS = {
    "trainer": "kernels strategies methods settings cluster data tables job setup fit wiring evolution "
    "search learning training estimators __init__",
    "hdl": "lib flashable options frozen raw learner link header assembly export __init__",
}
SOURCES = [source for part in KNOWS for source in (ROOT / part).rglob("*.py")]


def package_of(source):
    return ".".join(("pisigma", *source.parent.relative_to(ROOT).parts))


def nodes_of(source, kind):
    return [node for node in ast.walk(ast.parse(source.read_text())) if isinstance(node, kind)]


def imported(source):
    """The dotted names below `pisigma` that a file imports, each as a list."""
    for node in nodes_of(source, ast.Import | ast.ImportFrom):
        base = ""
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package_of(source)) + "."
        names = [(base + alias.name).split(".") for alias in node.names]
        yield from (name[1:] for name in names if name[0] == "pisigma")


@pytest.mark.parametrize("part", KNOWS)
def test_imports_point_one_way(part):
    found = {name[0] for source in (ROOT / part).rglob("*.py") for name in imported(source)}
    assert {part} <= found <= KNOWS[part] | {part}


@pytest.mark.parametrize("part", LAYERS)
def test_imports_point_one_way_within_a_part(part):
    layers = LAYERS[part].split()
    for source in (ROOT / part).rglob("*.py"):
        own = layers.index(source.relative_to(ROOT / part).with_suffix("").parts[0])
        assert {name[1] for name in imported(source) if name[0] == part} <= set(layers[: own + 1]), source
    assert len(list((ROOT / part).glob("*.py"))) <= 8


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for source in SOURCES for node in nodes_of(source, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_package_is_installed():
    listed = PROJECT["tool"]["setuptools"]["packages"]
    assert set(listed) == set(map(package_of, SOURCES))


def test_every_imported_library_is_declared():
    needs = PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"]["fpga"]
    declared = {canonicalize_name(Requirement(need).name) for need in needs}
    homes = packages_distributions()
    for source in SOURCES:
        names = [alias.name for node in nodes_of(source, ast.Import) for alias in node.names]
        names += [node.module for node in nodes_of(source, ast.ImportFrom) if not node.level]
        for library in {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"pisigma"}:
            assert declared & set(map(canonicalize_name, homes[library])), (source, library)
