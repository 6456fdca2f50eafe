"""Imports run one way. Those inside functions count too."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from helpers import ROOT

PACKAGE = ROOT / "pipeline/pano_batch"


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    names = {one.name for node in nodes if isinstance(node, ast.Import) for one in node.names}
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        names |= {node.module, *(f"{node.module}.{one.name}" for one in node.names)}
    return names


IMPORTS = {module_name(path): imports(path) for path in PACKAGE.rglob("*.py")}


def room(module):
    return module.split(".")[1] if module.startswith("pano_batch.") else None


def test_there_is_no_cycle_among_modules_or_rooms():
    modules = {module: names & IMPORTS.keys() for module, names in IMPORTS.items()}
    assert "pano_batch.store.catalog" in modules["pano_batch.store.writing"]
    TopologicalSorter(modules).prepare()
    rooms = TopologicalSorter()
    for module, names in modules.items():
        rooms.add(room(module), *{room(name) for name in names} - {room(module), None})
    rooms.prepare()


@pytest.mark.parametrize(
    ("own", "barred"), [("store", {"saliency", "regions", "media", "stages"}), ("summary", {"store", "outputs"})]
)
def test_a_room_keeps_out_of_others(own, barred):
    used = {room(name) for module, names in IMPORTS.items() if room(module) == own for name in names}
    assert "sphere" in used
    assert not used & barred


def test_only_the_runtime_imports_ray():
    assert {room(module) for module, names in IMPORTS.items() if "ray" in names} == {"runtime"}


def test_the_driver_loads_no_stages_libraries():
    code = "import sys, pano_batch.runtime.driver; print(*{'ray', 'torch', 'numba', 'av', 'yt_dlp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_one_module_changes_a_sources_status():
    def sets_status(path):
        calls = (node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, ast.Call))
        made = (call for call in calls if ast.unparse(call.func) in ("replace", "SourceRow"))
        return any(word.arg == "status" for call in made for word in call.keywords)

    assert [path.name for path in PACKAGE.rglob("*.py") if sets_status(path)] == ["lifecycle.py"]
