"""Packing many programs at once, and keeping outliers out of the others' batches."""

import json
import random

import numpy as np
import pytest

import symvqa
from symvqa import InputError
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.inference import batches
from symvqa.inference.semantics import MEANFIELD
from symvqa.vector.programs import pack_lowered
from tests import meanfield, toys

COLORS = symvqa.load_domain().attributes[0].values
SHORT = [f"select({color}, {shape}) | count" for color in COLORS for shape in ("cube", "sphere")] * 5
LONG = "the(cube)" + " | relate(left) | unique | relate(right) | unique" * 300 + " | query(color)"
PAIR = [{"color": "red", "shape": "cube"}, {"color": "blue", "shape": "sphere"}]
SCENE = {"objects": PAIR, "relationships": {"left": [[1], []], "front": [[], []]}}


@pytest.mark.parametrize("form", [str, lambda program: program], ids=["text", "ir"])
def test_templates_give_what_lowering_each_program_does(form):
    rng, programs = random.Random(0), []
    while len(programs) < 400:
        program = symvqa.parse(toys.random_program(rng.choice, extended=False, depth=3), toys.TOYS)
        programs += [] if MEANFIELD.lower(program).unit.picks else [program]
    layout = symvqa.Layout(steps=24, masks=16, counts=8, attributes=8)
    layout |= meanfield.pack(programs).layout
    bulk = meanfield.pack(list(map(form, programs)), toys.TOYS, layout=layout)
    plain = pack_lowered(list(map(MEANFIELD.lower, programs)), toys.TOYS, bulk.semantics, layout)
    np.testing.assert_array_equal(bulk.named, plain.named)
    found, expected = (symvqa.execute(packed, toys.random_scenes(0, 400, 4, 2)) for packed in (bulk, plain))
    np.testing.assert_allclose(found.validity, expected.validity, atol=1e-4)
    answered = expected.status == 0
    np.testing.assert_allclose(found.distribution[answered], expected.distribution[answered], atol=1e-3)


def test_a_name_that_a_program_binds_is_not_the_domains():
    texts = [
        "let red = blue\nselect(red, sphere) | count",
        "def the(c) = select(not c) | unique\nthe(red) | query(color)",
    ]
    scene = symvqa.read_scenes(SCENE)[0]
    assert symvqa.execute(meanfield.pack(texts + SHORT), scene).answers()[:2] == ["1", "blue"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select(rde) | count", "unknown concept `rde`"),
        ("the(red, cube) | query(size)", "takes 1"),
        (LONG, "steps="),
    ],
    ids=["word", "arguments", "layout"],
)
def test_a_fault_among_many_names_its_program(text, message):
    with pytest.raises(InputError, match=message) as error:
        meanfield.pack([*SHORT, text], layout=symvqa.Layout())
    assert f"programs[{len(SHORT)}]" in str(error.value)


def evaluated(folder, texts, scenes, answers):
    records = [
        {"program_text": text, "image_index": at % len(scenes), "answer": answer}
        for at, (text, answer) in enumerate(zip(texts, answers, strict=True))
    ]
    (folder / "questions.json").write_text(json.dumps({"questions": records}))
    return evaluate(
        [symvqa.read_questions(folder / "questions.json")], SceneFile(scenes, "clevr"), "meanfield"
    )


def test_one_long_program_does_not_size_the_others_batches(tmp_path, monkeypatch):
    sizes, execute = [], batches.execute

    def noting(programs, *arguments, **options):
        sizes.append(programs.units[0].code.nbytes)
        return execute(programs, *arguments, **options)

    monkeypatch.setattr(batches, "execute", noting)
    answers = [int("red, cube" in text or "blue, sphere" in text) for text in SHORT] * 250
    report = evaluated(tmp_path, [*SHORT * 250, LONG], [SCENE], [*answers, "red"])
    assert report.accuracy == 1
    assert max(sizes) < 8e6


def test_a_limit_names_the_question_that_breaks_it(tmp_path):
    nested = "scene | where(x => exist(scene | where(y => related(x, left, y)))) | count"
    crowd = {"objects": PAIR * 200, "relationships": {"left": [[]] * 400}}
    assert evaluated(tmp_path, [nested, "count(scene)"], [SCENE, crowd], [1, 400]).accuracy == 1
    with pytest.raises(InputError, match=r"questions\[1\]: 2 nested `where`s"):
        evaluated(tmp_path, [nested, nested], [SCENE, crowd], [1, 0])


def test_one_crowded_scene_is_named_and_not_padded_to():
    with pytest.raises(InputError, match=r"scenes\[500\] needs 1,024 object slots"):
        symvqa.read_scenes([SCENE] * 500 + [{"objects": PAIR * 500}])


def test_sampling_states_its_error():
    scene = symvqa.Scenes.from_probabilities({"size": [[0.5, 0.5]]})
    result = symvqa.execute(symvqa.pack("exist(select(small))", semantics=symvqa.sampled(400)), scene)
    assert result.error == pytest.approx(0.025, abs=1e-3)
