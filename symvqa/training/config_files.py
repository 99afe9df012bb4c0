"""Reading a training config from TOML."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec

from symvqa.language.errors import InputError, did_you_mean, listing, located, unknown
from symvqa.language.text import fold, read_toml
from symvqa.training.settings import Settings

_BACKSLASHES = (
    "between double quotes a backslash begins an escape, so write a path with / or in single quotes"
)


def read_settings(path: Path, models: Sequence[type[Settings]], *, resume: bool = False) -> Settings:
    """A checked config of one of some kinds, with its paths made absolute."""
    home, kinds = path.resolve().parent, {str(kind.__struct_config__.tag): kind for kind in models}

    def as_path(kind: type, value: Any) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        if PureWindowsPath(value).drive.endswith(":") and not Path(value).drive:
            raise ValueError(f"`{value}` is a path on Windows, and this is another system")
        return (home / Path(value).expanduser()).resolve()

    with located(path):
        tables = _folded(_tables(path))
        if "model" not in tables:
            raise InputError(f'it needs a line such as model = "{next(iter(kinds))}"')
        model = tables["model"] = fold(str(tables["model"]))
        if model not in kinds:
            raise unknown("model", model, kinds)
        network = tables.get("network")
        # A run of version 0.1.0 may have asked for `meanfield` by this name, and still goes on.
        if isinstance(network, dict) and network.get("semantics") == "probabilistic" and not resume:
            raise InputError(
                'a data set has too many programs to train on exactly; write semantics = "meanfield"'
            )
        if isinstance(domain := tables.get("domain"), str) and Path(domain).suffix:
            tables["domain"] = str(as_path(Path, domain))
        try:
            return msgspec.convert(tables, kinds[model], strict=False, dec_hook=as_path)
        except msgspec.ValidationError as error:
            message = str(error).replace("`$.", "`")
            if stray := re.search(r"unknown field `(.*?)`(?: - at `(.*)`)?", message):
                table = re.sub(r"\[\d+\]", "", stray[2] or "")
                message += "; " + _hint(stray[1], table, msgspec.inspect.type_info(kinds[model]))
            if array := re.fullmatch("Expected `array`, got `object` - at `(data|generate)`", message):
                message += f"; write [[{array[1]}]], with two brackets"
            raise InputError(message) from None


def _tables(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except InputError as error:
        if re.search("Unescaped|hex value|Unicode scalar", str(error)):
            raise InputError(f"{error}; {_BACKSLASHES}") from None
        raise


def _folded(value: Any) -> Any:
    """With keys in one spelling, and Windows paths as they read on any system."""
    if isinstance(value, str):
        if re.search(r"[\x00-\x1f]", value):
            raise InputError(f"{value!r} has a control character; {_BACKSLASHES}")
        return value.replace("\\", "/")
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return {fold(key): _folded(item) for key, item in value.items()} if isinstance(value, dict) else value


def _hint(stray: str, table: str, kind: Any) -> str:
    """For a key that a table lacks: a like one of that table, or else the table that has it."""
    keys = list(_keys(kind))
    beside = [name for place, name in keys if place == table]
    elsewhere = [
        f"`{name}` in `{place}`" if place else f"`{name}` above the first table"
        for place, name in keys
        if name == stray or ("_" in name and stray.endswith(f"_{name}"))
    ]
    if elsewhere:
        return f"did you mean {elsewhere[0]}?"
    words = [name for name in beside if name in stray.split("_")]
    return did_you_mean(stray, words or beside) or f"expected one of: {listing(beside, 30)}"


def _keys(kind: Any, table: str = "") -> Iterator[tuple[str, str]]:
    """Each field anywhere in a type, after the dotted name of its table."""
    for field in getattr(kind, "fields", ()):
        yield table, field.name
        yield from _keys(field.type, f"{table}.{field.name}".lstrip("."))
    for inner in (*getattr(kind, "types", ()), *filter(None, [getattr(kind, "item_type", None)])):
        yield from _keys(inner, table)
