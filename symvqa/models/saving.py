"""A saved model: a folder with `model.json`, which describes it, and `weights.safetensors`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import msgspec
import numpy as np
import safetensors.numpy
from flax import nnx

from symvqa.datasets.documents import PathLike, read_json
from symvqa.datasets.files import typed
from symvqa.datasets.writing import drafted
from symvqa.language.domain import Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, located

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
SHIPPED = Path(__file__).parent.parent / "weights"

C = TypeVar("C")
M = TypeVar("M", bound=nnx.Module)


class Fitted(nnx.Variable[jax.Array]):
    """Numbers that are set from the data, not by gradients."""


class _Version(msgspec.Struct):
    symvqa_model: int


class _Description(_Version):
    kind: str
    config: Any
    domain: dict[str, Any]
    # The weights' columns follow the order of the domain's tables, which a tool that sorts keys would lose.
    order: dict[str, list[str]]


class Saved(NamedTuple, Generic[C]):
    """What a folder says of its model."""

    config: C
    domain: Domain


def save_model(folder: PathLike, model: nnx.Module, kind: str, config: Any, domain: Domain) -> None:
    """Write a model with the config that builds it. A failure leaves the folder's model as it was."""
    arrays = {name: np.array(variable[...], order="C") for name, variable in _variables(model).items()}
    order = {name: list(domain.tables[name]) for name in ("attributes", "relations", "sorts")}
    description = msgspec.json.encode(_Description(FORMAT, kind, config, dict(domain.tables), order))
    path, text = Path(folder, DESCRIPTION), msgspec.json.format(description, indent=1) + b"\n"
    with drafted(path, text), drafted(Path(folder, WEIGHTS), safetensors.numpy.save(arrays)):
        # A kill between the two renames must not leave these weights under another model's description.
        if path.is_file() and path.read_bytes() != text:
            path.resolve().unlink()


def describe_model(folder: PathLike, kind: str | None, config: type[C]) -> Saved[C]:
    """The config and domain of a saved model of some kind, or with None of any."""
    path = Path(folder, DESCRIPTION)
    if not path.is_file():
        message = f"{folder}: expected the folder of a saved model, which holds {DESCRIPTION}"
        if Path(folder, "config.json").exists():
            message += "\nhelp: if this is OWL-ViT, which has no domain of its own, add --domain gqa"
        raise InputError(message)
    with located(path):
        content = read_json(path)
        if (version := typed(content, _Version).symvqa_model) != FORMAT:
            raise InputError(f"it is in format {version}, and this version of symvqa reads format {FORMAT}")
        description = typed(content, _Description)
        if kind not in (None, description.kind):
            raise InputError(f"this is a {description.kind} model, not a {kind} model")
        tables = description.domain
        for name, keys in description.order.items():
            if not isinstance(tables.get(name), dict) or set(keys) != set(tables[name]):
                raise InputError(f"the domain's `{name}` are not those that `order` lists")
            tables[name] = {key: tables[name][key] for key in keys}
        return Saved(typed(description.config, config), load_domain(tables))


def domain_for(model: str, saved: Domain, given: DomainLike | None, option: str) -> Domain:
    """The given domain, which may differ from a model's own only in its name and synonyms, or else that."""
    wanted = saved if given is None else load_domain(given)
    if not wanted.has_the_facts_of(saved):
        raise InputError(
            f"{model} is for the domain `{saved.name}`, whose concepts differ from those of `{wanted.name}`; "
            f"train a model for that one, and give its folder as {option}"
        )
    return wanted


def load_weights(folder: PathLike, build: Callable[[], M]) -> M:
    """The model that `build` makes, with the folder's weights in place of its initial ones."""
    model, path = nnx.eval_shape(build), Path(folder, WEIGHTS)
    with located(path):
        try:
            arrays = safetensors.numpy.load(path.read_bytes())
        except safetensors.SafetensorError as error:
            raise InputError(f"it is damaged or cut off ({error})") from None
        variables = _variables(model)
        for name in sorted(arrays.keys() | variables.keys()):
            found = arrays[name].shape if name in arrays else "absent"
            needed = variables[name].shape if name in variables else "absent"
            if found != needed:
                raise InputError(
                    f"it does not fit {DESCRIPTION}: `{name}` is {found}, but should be {needed}"
                )
            if not np.isfinite(arrays[name]).all():
                raise InputError(f"`{name}` has numbers that are not finite")
    for name, array in jax.device_put(arrays).items():
        variables[name].set_value(array)
    return model


def _variables(model: nnx.Module) -> dict[str, nnx.Variable[Any]]:
    """By dotted path. Random streams belong to a run, not to the model."""
    return {
        ".".join(map(str, path)): node
        for path, node in nnx.iter_graph(model)
        if isinstance(node, nnx.Variable) and not isinstance(node, nnx.RngState)
    }
