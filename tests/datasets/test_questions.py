"""Question files, and that packing them in bulk changes nothing."""

import json
import random

import numpy as np
import pytest

import symvqa
from symvqa import InputError, parse, program_from_nodes, program_from_tokens
from symvqa.inference.semantics import SEMANTICS
from symvqa.vector.programs import pack_lowered

DOMAIN = symvqa.load_domain()
VALUES = {attribute.name: attribute.values[-3:] for attribute in DOMAIN.attributes[:-1]}
COUNT_RED = [
    {"function": "scene", "inputs": [], "value_inputs": []},
    {"function": "filter_color", "inputs": [0], "value_inputs": ["red"]},
    {"function": "count", "inputs": [1], "value_inputs": []},
]


def written(tmp_path, *questions):
    path = tmp_path / "questions.json"
    path.write_text(json.dumps({"questions": questions}))
    return path


def random_nodes(rng):
    """Few concepts and shared steps, so that formulas often mention a fact twice."""
    nodes, made = [], {"set": [], "object": []}

    def add(function, inputs=(), values=()):
        nodes.append({"function": function, "inputs": list(inputs), "value_inputs": list(values)})
        return len(nodes) - 1

    def referent(depth):
        if not made["object"] or rng.random() < 0.8:
            made["object"].append(add("unique", [members(depth)]))
        return rng.choice(made["object"][-2:])

    def members(depth):
        kind = rng.choice(["scene", "relate", "same", "union", "intersect", "again"]) if depth else "scene"
        if kind == "relate":
            last = add(kind, [referent(depth - 1)], [rng.choice(["left", "right", "behind"])])
        elif kind == "same":
            last = add(f"same_{rng.choice(list(VALUES))}", [referent(depth - 1)])
        elif kind in ("union", "intersect"):
            last = add(kind, [members(depth - 1), members(depth - 1)])
        else:
            last = rng.choice(made["set"]) if kind == "again" and made["set"] else add("scene")
        for name in rng.choices(list(VALUES), k=rng.randrange(3)):
            last = add(f"filter_{name}", [last], [rng.choice(VALUES[name])])
        made["set"].append(last)
        return last

    name, depth, form = rng.choice(list(VALUES)), rng.randrange(3), rng.randrange(4)
    if form == 0:
        add(rng.choice(["count", "exist"]), [members(depth)])
    elif form == 1:
        add(rng.choice(["equal_integer", "less_than"]), [add("count", [members(depth)]) for _ in "ab"])
    elif form == 2:
        add(f"query_{name}", [referent(depth)])
    else:
        add(f"equal_{name}", [add(f"query_{name}", [referent(depth)]) for _ in "ab"])
    return nodes


@pytest.mark.parametrize("semantics", ["meanfield", "threshold"])
def test_bulk_packing_equals_packing_one_by_one_on_soft_scenes(tmp_path, semantics):
    choices, rng = random.Random(0), np.random.default_rng(0)
    questions = symvqa.read_questions(
        written(tmp_path, *({"program": random_nodes(choices)} for _ in range(1500)))
    )
    attributes = {
        attribute.name: 2 * rng.normal(size=(5, len(attribute.values)))
        for attribute in DOMAIN.attributes[:-1]
    }
    relations = {name: 2 * rng.normal(size=(5, 5)) for name in ("left", "front")}
    scene = symvqa.Scenes.from_logits(attributes, relations, existence=rng.normal(2, 1, 5))
    layout = questions.pack(semantics).layout | symvqa.pack(questions.programs, semantics=semantics).layout
    bulk, plain = (
        questions.pack(semantics, layout),
        pack_lowered(
            list(map(SEMANTICS[semantics].lower, questions.programs)), DOMAIN, SEMANTICS[semantics], layout
        ),
    )
    assert len(questions.packer().sources) < 1300
    np.testing.assert_array_equal(bulk.named, plain.named)
    found, expected = symvqa.execute(bulk, scene), symvqa.execute(plain, scene)
    np.testing.assert_allclose(found.validity, expected.validity, atol=1e-5)
    answered = expected.status == 0
    np.testing.assert_allclose(found.distribution[answered], expected.distribution[answered], atol=2e-4)


def test_dialects_and_tokens_give_one_program(tmp_path):
    raw = [
        {"type": n["function"].upper(), "inputs": n["inputs"], "side_inputs": n["value_inputs"]}
        for n in COUNT_RED
    ]
    tokens = ["<START>", "count", "filter_color[red]", "scene", "<END>", "<NULL>"]
    records = [{"program": form} for form in (COUNT_RED, raw, tokens, " ".join(tokens))]
    path = written(tmp_path, *records, {"program_text": "scene | filter(red) | count"})
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b",", b",\r\n"))
    assert symvqa.read_questions(path).programs == [parse("scene | filter(red) | count")] * 5
    assert program_from_nodes(COUNT_RED) == program_from_tokens(tokens)


def test_letter_case_changes_nothing(tmp_path):
    path = written(tmp_path, {"program": COUNT_RED, "image_index": 3})
    path.write_text(path.read_text().upper())
    questions = symvqa.read_questions(path)
    assert (questions.programs, questions.records[0].image_index) == ([program_from_nodes(COUNT_RED)], 3)


def test_prefix_tokens_keep_the_order_of_arguments():
    tokens = "less_than count filter_color[red] scene count scene"
    assert program_from_tokens(tokens) == parse("count(filter(scene, red)) < count(scene)")
    with pytest.raises(InputError, match="tokens end before `less_than`"):
        program_from_tokens("less_than count scene")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"value_inputs": []}, r"program\[1\]: value_inputs: `filter_color` takes 1, but has 0"),
        ({"value_inputs": ["rde"]}, r"program\[1\]: value_inputs: unknown color `rde`; did you mean `red`"),
        ({"inputs": [2]}, r"program\[1\]: inputs: 2 is not an earlier step"),
        ({"inputs": [-1]}, r"program\[1\]: inputs: -1 is not an earlier step"),
        ({"inputs": "x"}, r"program\[1\]: Expected `array`.*inputs"),
        ({"function": "filter_colr"}, r"program\[1\]: unknown function"),
        ({"function": "exist", "value_inputs": []}, r"program\[2\]: inputs: `count` needs a Set"),
    ],
)
def test_a_bad_step_names_the_file_the_record_and_the_field(tmp_path, change, message):
    broken = [COUNT_RED[0], COUNT_RED[1] | change, COUNT_RED[2]]
    with pytest.raises(InputError, match=rf"questions\.json: questions\[1\]: {message}"):
        symvqa.read_questions(written(tmp_path, {"program": COUNT_RED}, {"program": broken})).pack()


def test_scenes_join_on_the_file_name_before_the_index(tmp_path):
    scenes = symvqa.read_scenes(
        [{"objects": [], "image_index": 0, "image_filename": f"{n}.png"} for n in ("a", "b")]
    )
    records = [{"image_index": 0, "image_filename": name} for name in ("B.png", "c.png", "images/a.jpg")]
    assert symvqa.read_questions(written(tmp_path, *records)).scene_index(scenes).tolist() == [1, -1, 0]
    with pytest.raises(InputError, match=r"`a\.png` and `b\.png` could both be its image"):
        symvqa.read_questions(written(tmp_path, {"image_index": 0})).scene_index(scenes)


def test_a_group_is_packed_in_a_layout_that_lacks_another_groups_instructions(tmp_path):
    texts = ["select(red) | count", "select(red) | most(left) | query(color)"] * 32
    (tmp_path / "q.json").write_text(json.dumps([{"program_text": text} for text in texts]))
    packer, layout = symvqa.read_questions(tmp_path / "q.json").packer("meanfield"), symvqa.Layout()
    assert packer.templated.all()
    expected = symvqa.pack(texts[:1], semantics="meanfield", layout=layout)
    np.testing.assert_array_equal(packer.pack(np.array([0]), layout).units[0].code, expected.units[0].code)
