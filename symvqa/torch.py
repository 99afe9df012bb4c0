"""The loss and the answer distribution as differentiable functions of torch tensors.

Tensors go to JAX through DLPack, and first derivatives come back the same way, computed in float32. Programs
are packed, and answers encoded, by `symvqa.pack` and `symvqa.encode`. The loss of one program, with no
`index`, `weights` or `mask`, is compiled as a whole, so it has less overhead than any other call.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from symvqa.inference import execute as executing
from symvqa.inference import likelihood
from symvqa.inference.result import Result
from symvqa.inference.targets import Targets, as_targets
from symvqa.language.domain import Attribute, Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.scenes.lanes import without_gradient
from symvqa.scenes.scenes import Scenes
from symvqa.vector.programs import Programs

try:
    import torch
    from torch.utils import dlpack
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "`symvqa.torch` needs PyTorch; install symvqa with its `torch` extra"
    ) from error

__all__ = [
    "TorchResult",
    "TorchScenes",
    "distribution",
    "execute",
    "from_logits",
    "from_probabilities",
    "log_likelihood",
    "loss",
]


@dataclass(frozen=True)
class TorchScenes:
    """Scenes whose numbers are still tensors, from `from_logits` or `from_probabilities`."""

    make: Callable[..., Scenes]
    domain: Domain
    doubtful: tuple[dict[str, Any], ...]
    """The float tensors among the attributes, the relations and the other keywords."""
    certain: tuple[dict[str, Any], ...]
    """The rest of those three."""

    def detached(self) -> Scenes:
        """Plain `Scenes`, for `symvqa.run`, `trace`, `posterior` and the others that give no gradient."""
        return self.with_arrays(jax.tree.map(_to_jax, self.doubtful))

    def with_arrays(self, doubtful: tuple[dict[str, Any], ...]) -> Scenes:
        attributes, relations, objects = (
            ours | rest for ours, rest in zip(doubtful, self.certain, strict=True)
        )
        return self.make(attributes, relations, domain=self.domain, **objects)


class TorchResult(NamedTuple):
    """What `execute` gives.

    Attributes:
        distribution: with `log_validity`, as in `Result`, but tensors that have gradients.
        plain: the whole `Result`, for its `answers()`, `outcomes()` and `status`.
    """

    distribution: torch.Tensor
    log_validity: torch.Tensor
    plain: Result


def from_logits(
    attributes: Mapping[str, Any],
    relations: Mapping[str, Any] | None = None,
    *,
    domain: DomainLike = "clevr",
    **objects: Any,
) -> TorchScenes:
    """As `Scenes.from_logits`. Attributes, relations and `existence` get gradients."""
    return _scenes(Scenes.from_logits, load_domain(domain), attributes, relations or {}, objects)


def from_probabilities(
    attributes: Mapping[str, Any],
    relations: Mapping[str, Any] | None = None,
    *,
    domain: DomainLike = "clevr",
    **objects: Any,
) -> TorchScenes:
    """As `Scenes.from_probabilities`. Attributes, relations and `existence` get gradients."""
    return _scenes(Scenes.from_probabilities, load_domain(domain), attributes, relations or {}, objects)


def log_likelihood(
    programs: Programs, scenes: TorchScenes, answers: Any, index: Any = None, *, weights: Any = None
) -> torch.Tensor:
    """As `symvqa.log_likelihood`. `weights` get a gradient too."""
    if isinstance(scenes, TorchScenes) and index is weights is None and (rule := _Rule.of(programs, scenes)):
        tensors, structure = jax.tree.flatten(scenes.doubtful)
        arrays = jax.tree.unflatten(structure, list(map(_to_jax, tensors)))
        scores, pull_back = _compiled(rule, programs, as_targets(programs, answers), arrays)
        return _Recorded.apply(scores, partial(_pulled_back, pull_back), *tensors)[0]

    def score(scenes: Scenes, weights: Any) -> tuple[tuple[jax.Array], None]:
        return (likelihood.log_likelihood(programs, scenes, answers, index, weights=weights),), None

    return _through_jax(score, scenes, weights)[0][0]


def loss(
    programs: Programs, scenes: TorchScenes, answers: Any, index: Any = None, *, weights: Any = None
) -> torch.Tensor:
    """The mean of `-log_likelihood`.

    >>> from symvqa import pack
    >>> logits = torch.zeros(1, 2, requires_grad=True)
    >>> loss(pack("exist(select(large))"), from_logits({"size": logits}), True).backward()
    >>> logits.grad.tolist()
    [[0.5, -0.5]]
    """
    return -log_likelihood(programs, scenes, answers, index, weights=weights).mean()


def execute(
    programs: Programs, scenes: TorchScenes, index: Any = None, *, weights: Any = None, **options: Any
) -> TorchResult:
    """As `symvqa.execute` under `grad`: by default it is exact, or refused."""

    def run(scenes: Scenes, weights: Any) -> tuple[tuple[jax.Array, jax.Array], Result]:
        result = executing.execute(programs, scenes, index, weights=weights, **options)
        return (result.distribution, result.log_validity), result

    (chances, log_validity), plain = _through_jax(run, scenes, weights)
    return TorchResult(chances, log_validity, plain)


def distribution(programs: Programs, scenes: TorchScenes, index: Any = None, **options: Any) -> torch.Tensor:
    """The `distribution` of `execute`'s result: `[*batch, outcomes]`, given the presuppositions."""
    return execute(programs, scenes, index, **options).distribution


def _scenes(make: Callable[..., Scenes], domain: Domain, *given: Mapping[str, Any]) -> TorchScenes:
    graded = [
        {name for name in given[0] if not domain.find(Attribute, name).numeric},
        set(given[1]),
        {"existence"},
    ]
    doubtful = tuple(
        {name: tensor for name, tensor in part.items() if name in names and _is_float(tensor)}
        for part, names in zip(given, graded, strict=True)
    )
    # Boxes and positions often come out of a network, but no gradient flows to them.
    certain = tuple(
        {name: _detached(value) for name, value in part.items() if name not in ours}
        for part, ours in zip(given, doubtful, strict=True)
    )
    return TorchScenes(make, domain, doubtful, certain)


def _through_jax(function: Callable[..., Any], scenes: TorchScenes, weights: Any) -> tuple[Any, Any]:
    """The tensors that a function of scenes and weights gives, and whatever else it does."""
    if not isinstance(scenes, TorchScenes):
        raise InputError(f"expected scenes from `symvqa.torch.from_logits`, not a {type(scenes).__name__}")
    tensors, structure = jax.tree.flatten((scenes.doubtful, weights if _is_float(weights) else None))
    if not tensors:
        raise InputError(
            "these scenes have no float tensor; for NumPy's or JAX's arrays, use `symvqa.Scenes`"
        )

    def of_arrays(*arrays: jax.Array) -> Any:
        doubtful, given = jax.tree.unflatten(structure, arrays)
        return function(scenes.with_arrays(doubtful), weights if given is None else given)

    outputs, pull_back, more = jax.vjp(of_arrays, *map(_to_jax, tensors), has_aux=True)
    return _Recorded.apply(outputs, pull_back, *tensors), more


@dataclass(frozen=True)
class _Rule:
    """One program on scenes that all have the same certain facts. It is compiled as a whole step."""

    digest: tuple[Any, ...]
    scenes: TorchScenes = field(compare=False)

    @staticmethod
    def of(programs: Programs, scenes: TorchScenes) -> _Rule | None:
        if not isinstance(programs, Programs) or programs.shape or scenes.certain[2].keys() - {"possible"}:
            return None
        leaves, structure = jax.tree.flatten(scenes.certain)
        arrays = list(map(np.asarray, leaves))
        if not any(scenes.doubtful) or any(array.dtype != bool or array.ndim != 2 for array in arrays):
            return None
        digest = scenes.make, scenes.domain, structure, *((array.shape, array.tobytes()) for array in arrays)
        return _Rule(digest, replace(scenes, doubtful=(), certain=jax.tree.unflatten(structure, arrays)))


@partial(jax.jit, static_argnums=0)
def _compiled(rule: _Rule, programs: Programs, answers: Targets, arrays: Any) -> tuple[Any, Any]:
    return jax.vjp(
        lambda given: (likelihood.log_likelihood(programs, rule.scenes.with_arrays(given), answers),), arrays
    )


@jax.jit
def _pulled_back(pull_back: Any, gradients: Any) -> list[jax.Array]:
    return jax.tree.leaves(pull_back(gradients))


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    """Puts what JAX has worked out from some tensors into their graph."""

    @staticmethod
    def forward(
        context: Any, outputs: Any, pull_back: Any, *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        context.pull_back, context.kinds = pull_back, [(tensor.device, tensor.dtype) for tensor in tensors]
        return tuple(_to_torch(array, tensors[0].device, torch.float32) for array in outputs)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        found = context.pull_back(tuple(map(_to_jax, gradients)))
        return (
            None,
            None,
            *(_to_torch(array, *kind) for array, kind in zip(found, context.kinds, strict=True)),
        )


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _detached(value: Any) -> Any:
    return without_gradient("", value.detach()) if isinstance(value, torch.Tensor) else value


def _to_jax(tensor: torch.Tensor) -> jax.Array:
    """A copy, since JAX takes its arrays never to change. It moves only if JAX cannot reach its device."""
    device = tensor.device if tensor.is_cuda and jax.default_backend() == "gpu" else "cpu"
    copy = tensor.detach().to(device, torch.float32, copy=True, memory_format=torch.contiguous_format)
    return jax.dlpack.from_dlpack(copy)


def _to_torch(array: jax.Array, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    return dlpack.from_dlpack(array).to(device, dtype, copy=True)
