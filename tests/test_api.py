"""The reference shows what the packages export."""

import importlib
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "reference" / "python.md").read_text()
PACKAGES = [
    "symvqa",
    "symvqa.torch",
    "symvqa.synthetic",
    "symvqa.training",
    "symvqa.reasoner",
    "symvqa.evaluation",
]


@pytest.mark.parametrize("name", PACKAGES)
def test_each_public_name_is_in_the_reference_and_has_a_docstring(name):
    package = importlib.import_module(name)
    public = getattr(package, "__all__", None) or [
        key
        for key, value in vars(package).items()
        if key[0] != "_" and getattr(value, "__module__", "") == name
    ]
    shown = re.findall(rf"^::: {re.escape(name)}\.(\w+)$", PAGE, re.MULTILINE)
    assert sorted(key for key in shown if f"{name}.{key}" not in PACKAGES) == sorted(public)
    # Dataclasses and named tuples that have no docstring are given their signature as one.
    assert [
        name for name in public if (getattr(package, name).__doc__ or f"{name}(").startswith(f"{name}(")
    ] == []
