"""`jax.export`, which needs no device of the platform that it lowers for."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import symvqa
from symvqa import InputError, Scenes
from symvqa.vector.layout import Level
from tests import meanfield

SIZES = np.zeros((2, 2), np.float32)


def assert_lowers_for_accelerators(function, *arguments):
    exported = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments)
    text = exported.mlir_module()
    assert "stablehlo.while" in text
    # A callback or a kernel of one platform is a custom call, and any other trip to the host is a transfer.
    assert not re.findall(r"stablehlo\.(?:custom_call|send|recv|infeed|outfeed).*", text)
    return exported


def test_every_operation_lowers_for_accelerators():
    levels = Level(1, 1, meanfield.EVERY_KIND), Level(0, 0, meanfield.EVERY_KIND)
    programs = meanfield.pack("scene", layout=symvqa.Layout(steps=2, weights=8, levels=levels))
    assert_lowers_for_accelerators(symvqa.execute, programs, Scenes.from_logits({"size": SIZES}))


def loss(logits, programs):
    return symvqa.loss(programs, Scenes.from_logits({"size": logits}), 1)


def test_the_gradient_of_the_loss_lowers_for_accelerators():
    assert_lowers_for_accelerators(jax.grad(loss), SIZES, meanfield.pack("count(scene)"))


def test_each_scenes_own_gradient_lowers_for_accelerators():
    programs, gradients = (
        meanfield.pack("count(scene)", semantics="additive").specialised(),
        jax.vmap(jax.grad(loss), (0, None)),
    )
    exported = assert_lowers_for_accelerators(gradients, np.stack([SIZES] * 3), programs)
    assert [out_aval.shape for out_aval in exported.out_avals] == [(3, 2, 2)]


def round_trip(*trees):
    exported = jax.export.export(jax.jit(lambda *given: given))(*trees)
    return jax.export.deserialize(exported.serialize())


@pytest.mark.parametrize("semantics", ["meanfield", "additive", symvqa.sampled(7)])
def test_pytrees_keep_their_domain_layout_and_semantics(semantics):
    programs = meanfield.pack(["select(dog) | count"], "coco", semantics=semantics).specialised()
    trees = programs, symvqa.from_detections([[0, 0, 9, 9]], [0.9], ["dog"]), symvqa.encode(programs, [1])
    assert round_trip(*trees).out_tree == jax.tree.structure(trees)


def test_a_semantics_with_a_function_is_refused():
    programs = meanfield.pack("scene", semantics=symvqa.Semantics("godel", conjunction=jnp.minimum))
    with pytest.raises(InputError, match="hold the programs"):
        round_trip(programs)
