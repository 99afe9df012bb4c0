"""The page of public names says what the packages export."""

import importlib
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text()


@pytest.mark.parametrize(
    "name",
    ["symvqa", "symvqa.torch", "symvqa.synthetic", "symvqa.training", "symvqa.reasoner", "symvqa.evaluation"],
)
def test_each_public_name_has_a_row_and_a_docstring(name):
    package, section = importlib.import_module(name), PAGE.split(f"## `{name}`\n")[1].split("\n## ")[0]
    public = getattr(package, "__all__", None) or [
        key
        for key, value in vars(package).items()
        if key[0] != "_" and getattr(value, "__module__", "") == name
    ]
    assert sorted(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == sorted(public)
    # Dataclasses and named tuples that have no docstring are given their signature as one.
    assert [
        name for name in public if (getattr(package, name).__doc__ or f"{name}(").startswith(f"{name}(")
    ] == []
