"""The manual as a site: `sphinx-build docs build/site`, with nnklcpp and the group "docs"."""

import inspect
import re
from pathlib import Path
from typing import Any

import nnklcpp

project = html_title = "nnklcpp"
release = nnklcpp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_show_sourcelink = False
myst_heading_anchors = 4
default_role = "py:obj"  # `name` in a docstring is code, and a link if there is such a name
smartquotes = False  # "auto" is a Python string
suppress_warnings = ["ref.footnote"]  # a docstring may list a reference without citing it
autosummary_generate = False
autodoc_typehints = "none"  # the docstrings give types with their shapes
autodoc_member_order = "bysource"
napoleon_google_docstring = napoleon_use_rtype = napoleon_use_param = False
napoleon_use_ivar = True
python_maximum_signature_line_length = 80


def public_names() -> dict[str, list[str]]:
    """Everything in an `__all__`, by the section of reference/api.md that lists it."""
    sections: dict[str, list[str]] = {"functions": [], "classes": [], "warnings": []}
    for name in nnklcpp.__all__:
        item = getattr(nnklcpp, name)
        if inspect.ismodule(item):
            sections[name] = [f"{name}.{member}" for member in item.__all__]
        elif inspect.isclass(item):
            sections["warnings" if issubclass(item, Warning) else "classes"].append(name)
        elif callable(item):
            sections["functions"].append(name)
    return sections


def write_api_pages(app: Any) -> None:
    """One page for each public name."""
    folder = Path(app.srcdir, "reference", "api")
    folder.mkdir(exist_ok=True)
    for stale in folder.glob("*.rst"):
        stale.unlink()
    for section, names in public_names().items():
        for name in names:
            module, _, member = f"nnklcpp.{name}".rpartition(".")
            if section == "classes":
                body = f"autoclass:: {member}\n   :members:\n   :inherited-members:"
            elif section == "warnings":
                body = f"autoexception:: {member}\n   :show-inheritance:"
            else:
                body = f"autofunction:: {member}"
            page = f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: {module}\n\n.. {body}\n"
            (folder / f"{name}.rst").write_text(page, "utf-8")


def fill_api_tables(app: Any, page: str, source: list[str]) -> None:
    """Turn each `<!-- api: SECTION -->` into a table. A page left unlisted fails the build."""

    def table(match: re.Match[str]) -> str:
        names = public_names()[match[1]]
        lines = [".. currentmodule:: nnklcpp", "", ".. autosummary::", "   :nosignatures:", ""]
        lines += [f"   {name}" for name in names]
        lines += ["", ".. toctree::", "   :hidden:", ""]
        lines += [f"   api/{name}" for name in names]
        return "\n".join(["```{eval-rst}", *lines, "```"])

    source[0] = re.sub(r"<!-- api: (\w+) -->", table, source[0])


def skip_foreign(app: Any, kind: str, name: str, member: Any, *rest: Any) -> bool | None:
    """Leave the methods that come from scikit-learn to its own manual."""
    return True if str(getattr(member, "__module__", "")).startswith("sklearn") else None


def setup(app: Any) -> None:
    app.connect("builder-inited", write_api_pages)
    app.connect("source-read", fill_api_tables)
    app.connect("autodoc-skip-member", skip_foreign)
