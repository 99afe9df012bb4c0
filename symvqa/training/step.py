"""The compiled training step, and the precision of its arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array

from symvqa.training.devices import Devices
from symvqa.training.settings import Settings
from symvqa.training.task import Metrics, Task


class State(NamedTuple):
    """Everything that a step changes."""

    weights: Any
    others: Any
    optimizer: Any


def stepping(task: Task[Any], settings: Settings) -> tuple[Any, State, Callable[..., tuple[State, Metrics]]]:
    """The model's graph, the first state, and the compiled step."""
    (graph, weights, others), optimizer, devices = _split(task.model), _optimizer(settings), Devices(settings)
    products = "tensorfloat32" if settings.precision == "tensorfloat32" else "float32"

    def advance(state: State, batch: Any, seed: Any, step: Any) -> tuple[State, Metrics]:
        def objective(weights: Any) -> Any:
            model = nnx.merge(graph, weights, state.others, copy=True)
            if settings.precision == "bfloat16":
                model.set_attributes(
                    dot_general=_in_bfloat16(lax.dot_general),
                    conv_general_dilated=_in_bfloat16(lax.conv_general_dilated),
                    raise_if_not_found=False,
                )
            loss, metrics = task.loss(model, batch, jax.random.fold_in(jax.random.key(seed), step))
            return loss, ({"loss": loss, **metrics}, _split(model)[2])

        with (
            jax.default_matmul_precision(products),
            jax.sharding.use_abstract_mesh(devices.mesh.abstract_mesh),
        ):
            gradients, (metrics, others) = jax.grad(objective, has_aux=True)(state.weights)
            updates, moments = optimizer.update(gradients, state.optimizer, state.weights)
            weights = optax.apply_updates(state.weights, updates)
            norms = {"gradient_norm": optax.tree.norm(gradients), "weight_norm": optax.tree.norm(weights)}
        return State(weights, others, moments), metrics | norms

    first = State(weights, others, jax.jit(optimizer.init)(weights))
    return graph, first, jax.jit(advance, out_shardings=devices.everywhere)


def _split(model: nnx.Module) -> Any:
    return nnx.split(model, nnx.Param, ...)


def _optimizer(settings: Settings) -> optax.GradientTransformation:
    chosen = settings.optimizer
    rate = optax.warmup_cosine_decay_schedule(
        chosen.learning_rate / 100, chosen.learning_rate, int(chosen.warmup * settings.steps), settings.steps
    )

    def matrices(weights: Any) -> Any:
        return jax.tree.map(lambda array: array.ndim > 1, weights)

    return optax.chain(
        optax.clip_by_global_norm(chosen.clip),
        optax.adamw(rate, b2=0.99, weight_decay=chosen.weight_decay, mask=matrices),
    )


def _in_bfloat16(product: Callable[..., Array]) -> Callable[..., Array]:
    """A layer's product with its weights. It gives float32, so nothing outside the layer changes type."""

    def halved(inputs: Array, kernel: Array, *arguments: Any, **options: Any) -> Array:
        operands = inputs.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
        return product(*operands, *arguments, **options | {"precision": "default"}).astype(kernel.dtype)

    return halved
