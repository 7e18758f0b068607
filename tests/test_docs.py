"""The manual's code runs: guide pages, docstrings and examples."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest

import nnklcpp as nk

matplotlib.use("Agg")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_a_page_s_code_runs(page):
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page):
        exec(compile(block, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_docstring_examples_print_what_they_show():
    names = [module.name for module in pkgutil.walk_packages(nk.__path__, "nnklcpp.")]
    classes = [item for name in nk.__all__ if isinstance(item := getattr(nk, name), type)]
    finder, runner = doctest.DocTestFinder(), doctest.DocTestRunner()
    items = [*map(importlib.import_module, names), *classes]
    outcomes = [runner.run(test) for item in items for test in finder.find(item)]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def public_items():
    for module in (nk, nk.plot):
        for name in module.__all__:
            item = getattr(module, name)
            if callable(item) and not (isinstance(item, type) and issubclass(item, Warning)):
                yield pytest.param(item, id=f"{module.__name__}.{name}")


@pytest.mark.parametrize("item", list(public_items()))
def test_a_docstring_names_every_option_and_field(item):
    """The site's API pages are these docstrings."""
    documented = " ".join(base.__doc__ or "" for base in getattr(item, "__mro__", [item]))
    names = {name for name in inspect.signature(item).parameters if not name.startswith("_")}
    assert names - set(re.findall(r"\w+", documented)) == set()
