"""Importing this lets `jax.export` serialise functions that take or give the executor's pytrees."""

from __future__ import annotations

import dataclasses
from typing import Any, NoReturn

import msgspec
from jax import export

from symvqa.inference.result import Result
from symvqa.inference.targets import Targets
from symvqa.language.checker import parse
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.scenes.scenes import Scenes
from symvqa.vector.layout import Layout
from symvqa.vector.programs import Programs, Units
from symvqa.vector.semantics import Semantics

_CLASSES = {"layout": Layout, "semantics": Semantics}


def _refuse(value: Any) -> NoReturn:
    raise InputError(
        f"{value!r} cannot be serialised; let the exported function hold the programs, and not take them"
    )


def _register(kind: Any) -> None:
    names = [each.name for each in dataclasses.fields(kind) if each.metadata.get("static")]

    def write(values: tuple[Any, ...]) -> bytes:
        fields = dict(zip(names, values, strict=True))
        if "domain" in fields:
            fields["domain"] = fields["domain"].tables
        if fields.get("sources") is not None:
            fields["sources"] = [str(program) for program in fields["sources"]]
        return msgspec.json.encode(fields, enc_hook=_refuse)

    def read(data: bytes) -> tuple[Any, ...]:
        fields: dict[str, Any] = {
            name: load_domain(value) if name == "domain" else msgspec.convert(value, _CLASSES.get(name, Any))
            for name, value in msgspec.json.decode(data).items()
        }
        if fields.get("sources") is not None:
            fields["sources"] = tuple(parse(text, fields["domain"]) for text in fields["sources"])
        return tuple(fields.values())

    export.register_pytree_node_serialization(
        kind, serialized_name=f"symvqa.{kind.__name__}", serialize_auxdata=write, deserialize_auxdata=read
    )


for _kind in (Programs, Scenes, Result, Targets):
    _register(_kind)
export.register_namedtuple_serialization(Units, serialized_name="symvqa.Units")
