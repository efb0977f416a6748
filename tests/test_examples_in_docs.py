"""Every `>>>` example in the README, the manual and the docstrings gives what it shows."""

import doctest
import functools
import importlib
import inspect
import pkgutil
import re

import numpy as np
import pytest

import arrexpr as ax
from tools.toolchain import ROOT

from support import configured

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = ["arrexpr", *(module.name for module in pkgutil.walk_packages(ax.__path__, "arrexpr."))]


def run(text, name):
    """Runs the examples of one text in order, with `np` and `ax` imported."""
    # A closing fence would otherwise be taken for the last line of the expected output.
    text = re.sub(r"^ *```.*$", "", text, flags=re.MULTILINE)
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "ax": ax}, name, name, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    with configured(threads=ax.get_num_threads(), tile_size=ax.get_tile_size()):
        failed = runner.run(test, out=report.append).failed
    assert not failed, "".join(report)


@functools.cache
def run_docstring(text):
    """Once each, since an example may show what only a first call does."""
    run(text, text.partition("\n")[0])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, request):
    if page.name == "fuse.md":
        request.getfixturevalue("fusing")
    run(page.read_text(encoding="utf-8"), page.name)


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    for test in doctest.DocTestFinder().find(importlib.import_module(name)):
        run_docstring(inspect.cleandoc(test.docstring))


@pytest.mark.parametrize("name", [name for name in ax.__all__ if callable(getattr(ax, name))])
def test_every_public_name_has_an_example_that_works(name):
    docstring = inspect.getdoc(getattr(ax, name)) or ""
    assert ">>>" in docstring
    run_docstring(docstring)


def test_a_wrong_example_fails():
    with pytest.raises(AssertionError, match="Expected"):
        run("```python\n>>> 1 + 1\n3\n```\n", "wrong")
