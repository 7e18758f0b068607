"""A layer imports only from those below it, and no modules import each other in a circle."""

import ast
import graphlib
import inspect
import pickle
from pathlib import Path

import pytest

import nnklcpp as nk

PACKAGE = Path(nk.__file__).parent
LAYERS = [
    {"_core"},
    {"_runtime"},
    {"_tables"},
    {"_preprocess", "_display"},
    {"_models", "_permutation", "_subgroups"},
    {"_estimators"},
    {"_measures"},
    {"_tasks"},
    {"plot", "reference"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.glob("*/**/*.py")
}


def imports(node):
    """The package's modules that code imports. A result's `plot` method is a short cut upwards."""
    if isinstance(node, ast.ImportFrom) and node.module.startswith("nnklcpp"):
        for alias in node.names:
            name = f"{node.module}.{alias.name}".removeprefix("nnklcpp.")
            yield name if name in MODULES or "." not in name else name.rpartition(".")[0]
    elif isinstance(node, ast.Import):
        yield from (a.name.partition(".")[2] for a in node.names if a.name.startswith("nnklcpp"))
    elif not (isinstance(node, ast.FunctionDef) and node.name == "plot"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


GRAPH = {name: set(imports(ast.parse(path.read_text("utf-8")))) for name, path in MODULES.items()}


def test_imports_point_downwards():
    def height(module):
        return HEIGHT[module.partition(".")[0]]

    edges = [(name, used) for name, uses in GRAPH.items() for used in uses]
    assert len(edges) > len(MODULES) > 50
    assert [(name, used) for name, used in edges if height(used) > height(name)] == []


def test_imports_make_no_circle():
    assert set(MODULES) <= set(graphlib.TopologicalSorter(GRAPH).static_order())


def test_no_two_classes_have_one_name():
    trees = [ast.parse(path.read_text("utf-8")) for path in MODULES.values()]
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [name for name in names if names.count(name) > 1] == []


@pytest.mark.parametrize("name", [n for n in nk.__all__ if isinstance(getattr(nk, n), type)])
def test_a_public_class_has_its_public_name(name):
    assert pickle.dumps(getattr(nk, name), 0).startswith(f"cnnklcpp\n{name}\n".encode())


def public_functions():
    items = [getattr(nk, name) for name in nk.__all__]
    return [item for item in items if inspect.isfunction(item)]


@pytest.mark.parametrize("function", public_functions(), ids=lambda function: function.__name__)
def test_no_option_is_dropped_on_the_way(function):
    """Options travel by explicit keyword, so each must be read in its function's body."""
    [definition] = ast.parse(inspect.getsource(inspect.unwrap(function))).body
    read = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
    assert set(inspect.signature(function).parameters) - read == set()
