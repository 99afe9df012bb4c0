"""`jax.export` can serialise functions that take or return `Programs`, `Scenes`, `Targets` and `Result`.

The process that loads one has to register those types first, with `from symvqa import execute`. Under
`meanfield` the function then runs any programs of the same shape and `Layout`. By default it runs any slice
of the programs that were packed together.

To load a function where only JAX is installed, let it close over its programs, and take and return plain
arrays, such as `Result.codes`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec
from jax import export

from symvqa.inference.result import Result
from symvqa.inference.semantics import SEMANTICS
from symvqa.inference.targets import Targets
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.checker import parse
from symvqa.scenes.scenes import Scenes
from symvqa.vector.layout import Layout
from symvqa.vector.programs import Programs, Units

_KINDS = {type(semantics).__name__: type(semantics) for semantics in SEMANTICS.values()}

_READERS: dict[str, Callable[[Any], Any]] = {
    "domain": load_domain,
    "layout": lambda fields: msgspec.convert(fields, Layout),
    "semantics": lambda given: _KINDS[given[0]](**given[1]),
}


def _refuse(value: Any) -> NoReturn:
    raise InputError(
        f"{value!r} cannot be serialised; let the exported function hold the programs, and not take them"
    )


def _register(kind: Any) -> None:
    names = [field.name for field in dataclasses.fields(kind) if field.metadata.get("static")]

    def write(values: tuple[Any, ...]) -> bytes:
        fields = dict(zip(names, values, strict=True))
        if "domain" in fields:
            fields["domain"] = fields["domain"].tables
        if "semantics" in fields:
            fields["semantics"] = type(fields["semantics"]).__name__, fields["semantics"]
        if fields.get("sources") is not None:
            fields["sources"] = [str(program) for program in fields["sources"]]
        return msgspec.json.encode(fields, enc_hook=_refuse)

    def read(data: bytes) -> tuple[Any, ...]:
        fields = msgspec.json.decode(data)
        fields |= {name: reader(fields[name]) for name, reader in _READERS.items() if name in fields}
        if fields.get("sources") is not None:
            fields["sources"] = tuple(parse(text, fields["domain"]) for text in fields["sources"])
        return tuple(fields.values())

    export.register_pytree_node_serialization(
        kind, serialized_name=f"symvqa.{kind.__name__}", serialize_auxdata=write, deserialize_auxdata=read
    )


for _kind in (Programs, Scenes, Result, Targets):
    _register(_kind)
export.register_namedtuple_serialization(Units, serialized_name="symvqa.Units")
