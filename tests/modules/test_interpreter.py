"""A schedule in the compiled loop does what its programs' modules do one at a time."""

import jax
import numpy as np
import pytest

import symvqa
from symvqa.language.errors import ProgramError
from symvqa.models.modules.architecture import ModulesArchitecture
from symvqa.models.modules.blocks import Block, Shape, blocks, run_block
from symvqa.models.modules.interpreter import interpret
from symvqa.models.modules.schedule import POOLED, SETS, Vocabulary

VOCABULARY = Vocabulary(symvqa.load_domain("clevr"), 10)
ROWS, CELLS, WIDTH = 3, 12, 4
ASKED = [
    (0, "count(union(select(red), select(cube)) | relate(right))"),
    (1, "exist(intersect(the(red) | same(size), select(red)))"),
    (1, "count(select(red)) > count(select(cube, red))"),
]


def scheduled(asked, room=2):
    return VOCABULARY.schedule([(image, symvqa.parse(text)) for image, text in asked], room)


@pytest.mark.parametrize(("modules", "lanes"), [("tbd", 2), ("iep", 1)])
def test_values_and_gradients_are_those_of_each_question_alone(modules, lanes):
    table, rng = blocks(ModulesArchitecture(modules=modules, channels=WIDTH)), np.random.default_rng(0)
    # The loop is the same for layers of any size, and these compile sooner.
    table = {
        name: block._replace(shapes=[s._replace(side=1) for s in block.shapes])
        for name, block in table.items()
    }
    schedule, registers = scheduled(ASKED)

    def drawn(*shape):
        return rng.uniform(-0.4, 0.8, shape).astype(np.float32)

    weights = {
        name: [(drawn(count, s.given, s.made), drawn(count, s.made)) for s in table[name].shapes]
        for name, count in VOCABULARY.counts.items()
    }

    def together(weights, features):
        shapes = (CELLS, 1 if modules == "tbd" else WIDTH), (CELLS, WIDTH), (4 * WIDTH,)
        banks = [np.zeros((size, *shape), "f") for size, shape in zip(schedule.sizes, shapes, strict=True)]
        pooled = interpret(table, ROWS, lanes, weights, features, banks, schedule)[POOLED]
        return sum(pooled[registers[POOLED][at, symvqa.parse(text).root]].sum() for at, text in ASKED)

    def apart(weights, features):
        def module(kind, at, image, inputs):
            layers = [(kernel[at], bias[at]) for kernel, bias in weights[kind]]
            return run_block(table[kind], ROWS, layers, features[image], inputs)

        total = 0
        for image, text in ASKED:
            made = {}
            for step, kind, at, _, inputs in VOCABULARY.calls(symvqa.parse(text)):
                made[step] = module(kind, at, image, [made[source] for source in inputs])
            total += module("pool", 0, image, [made[step]]).sum()
        return total

    features = drawn(2, CELLS, WIDTH)
    found, wanted = (jax.jit(jax.value_and_grad(f, (0, 1)))(weights, features) for f in (together, apart))
    assert np.abs(wanted[1][0]["relate"][0][0]).max() > 0
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-5), found, wanted)


def test_a_layer_is_a_dilated_convolution():
    rng = np.random.default_rng(0)
    maps, kernel = rng.normal(size=(1, 5, 6, 2)).astype("f"), rng.normal(size=(3, 3, 2, 4)).astype("f")
    block = Block([Shape(2, 4, side=3, dilation=2)], lambda layers, features: layers[0](features))
    found = run_block(block, 5, [(kernel.reshape(-1, 4), np.ones(4, "f"))], maps.reshape(30, 2), [])
    wanted = jax.lax.conv_general_dilated(
        maps, kernel, (1, 1), "SAME", None, (2, 2), ("NHWC", "HWIO", "NHWC")
    )
    np.testing.assert_allclose(found, wanted.reshape(30, 4) + 1, atol=1e-5)


def test_an_images_questions_share_their_steps():
    _, registers = scheduled(
        [(0, "count(select(red, cube))"), (0, "exist(select(red))"), (1, "exist(select(red))")]
    )
    steps = [(image, str(symvqa.Program(step, VOCABULARY.domain))) for image, step in registers[SETS]]
    assert steps == [
        (0, "scene"),
        (0, "select(red)"),
        (0, "select(red, cube)"),
        (1, "scene"),
        (1, "select(red)"),
    ]


def test_batches_of_other_programs_have_the_same_shapes_until_they_outgrow_them():
    long = [(0, "count(scene" + " | relate(left)" * 40 + ")")]
    first, second, third = (
        jax.tree.map(np.shape, scheduled(asked, 4)[0]) for asked in (ASKED, ASKED[:1], long)
    )
    assert first == second != third


def test_there_is_a_module_for_each_of_clevrs_functions(data):
    programs = symvqa.read_questions(data / "clevr/train/questions.json").programs[::2]
    used = {call.token for program in programs for call in VOCABULARY.calls(program)}
    assert [name for at, (name, _) in enumerate(VOCABULARY.tokens) if at not in used] == ["pool"]


@pytest.mark.parametrize(
    "text",
    [
        "count(select(not red))",
        "count(scene) == 3",
        "query(the(cube), color) == red",
        "exist(scene) == exist(select(red))",
        "the(red) == the(cube)",
        "count(the(red) | relate(larger))",
        "count(where(scene, x => exist(relate(x, left))))",
        "count(others(select(red)))",
        "3",
    ],
)
def test_other_operations_are_refused(text):
    with pytest.raises(ProgramError, match="no neural module computes"):
        VOCABULARY.calls(symvqa.parse(text))
