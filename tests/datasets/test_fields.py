"""What a file says is read or refused, and is scored as it was meant."""

import json

import jax
import numpy as np
import pytest

import symvqa
from symvqa import InputError, Scenes, read_scenes, run
from symvqa.datasets.predictions import read_predictions
from symvqa.evaluation import are_right
from symvqa.evaluation.report_tables import tables

SHOP = {
    "attributes": {
        "kind": {"values": ["cup", "jar"]},
        "color": {"values": ["red", "blue"], "optional": True},
        "state": {"values": ["wet", "full"], "exclusive": False},
    },
    "relations": {"on": {}},
}
FAR = np.array([[5400000.24, 7e5], [5400000.30, 7e5], [5400000.0, 7e5]])
NEAREST = "nearest(scene, the(red))"


def holding(scenes):
    """What may hold of the first object."""
    pairs = zip(scenes.domain.outcomes, scenes.concepts[0, 0].tolist(), strict=True)
    return {name: round(chance, 3) for name, chance in pairs if chance and name not in ("none", "object")}


@pytest.mark.parametrize("fields", [{"score": 0.25}, {"Conf": 0.25}, {"score": 0.25, "confidence": 0.25}])
def test_a_score_is_a_confidence(fields):
    assert read_scenes({"objects": [fields]}).existence[0, 0] == 0.25


def test_a_domain_may_have_its_own_score():
    scenes = read_scenes(
        {"objects": [{"score": "high"}]}, {"attributes": {"score": {"values": ["low", "high"]}}}
    )
    assert holding(scenes) == {"high": 1} and scenes.existence[0, 0] == 1


@pytest.mark.parametrize(
    ("attributes", "holds"),
    [
        (["Red", "wet", "unheard of"], {"red": 1, "wet": 1}),
        ({"color": "blue", "wet": True}, {"blue": 1, "wet": 1}),
        ({"red": 0.75, "wet": 0.5}, {"red": 0.75, "wet": 0.5}),
    ],
)
def test_attributes_are_read(attributes, holds):
    entity = {"kind": "cup", "state": ["full"], "attributes": attributes}
    assert holding(read_scenes({"objects": [entity]}, SHOP)) == {"cup": 1, "full": 1, **holds}


def test_attributes_bring_words_to_an_open_domain():
    scenes = read_scenes({"objects": [{"name": "cup", "attributes": ["white", "zany"]}]}, "gqa")
    assert holding(scenes) == {"cup": 1, "white": 1, "zany": 1}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"score": 0.5, "confidence": 0.9}, "gives `confidence` twice"),
        ({"iscrowd": 1}, "a crowd"),
        ({"wet": True}, "`wet` would count as false; give it under `state`"),
        ({"hue": "red"}, "`red` would count as false; give it under `color`"),
        ({"tags": ["wet"]}, "`wet` would count as false"),
        ({"on": [0]}, "give them under the scene's `relationships`"),
        ({"attributes": ["red", "blue"]}, "an object has one color"),
        ({"attributes": ["jar"]}, 'gives the kind "jar", but the object has "cup"'),
        ({"object_id": 1, "names": ["cup"]}, "Visual Genome need the domain `gqa`"),
    ],
)
def test_what_would_change_an_answer_is_not_dropped(fields, message):
    with pytest.raises(InputError, match=message):
        read_scenes({"objects": [{"kind": "cup", **fields}]}, SHOP)


def test_a_graph_is_certain():
    with pytest.raises(InputError, match="object 1: it has a confidence below 1"):
        read_scenes({"7": {"objects": {"1": {"name": "cup", "score": 0.01}}}}, "gqa")


@pytest.mark.parametrize("read", [symvqa.read_scenes, symvqa.read_questions])
@pytest.mark.parametrize("layout", [{"scenes": [], "questions": []}, {"frames": 1}])
def test_a_later_version_is_refused_whatever_its_layout(tmp_path, read, layout):
    (tmp_path / "f.json").write_text(
        json.dumps({"info": {"generator": "symvqa", "format_version": 2}, **layout})
    )
    with pytest.raises(InputError, match="it is in format 2"):
        read(tmp_path / "f.json")


@pytest.mark.parametrize("points", [FAR, FAR * 1e-5, np.vstack([FAR, [0, 0]])])
def test_far_positions_keep_their_precision_through_a_file(tmp_path, points):
    colors = ["red", "blue", "green", "gray"]
    objects = [{"color": color, "position": at} for color, at in zip(colors, points.tolist(), strict=False)]
    scenes = read_scenes({"objects": objects})
    assert run(NEAREST, scenes[0]).answer == 1
    symvqa.save_scenes(scenes, tmp_path / "s.json")
    saved = json.loads((tmp_path / "s.json").read_text())["scenes"][0]["objects"]
    np.testing.assert_allclose([entity["position"][:2] for entity in saved], points, rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("where", [{"positions": FAR}, {"boxes": np.hstack([FAR - 1, FAR + 1])}])
def test_far_positions_from_arrays(where):
    colors = np.eye(8)[
        [symvqa.load_domain("clevr").outcomes.index(name) for name in ("red", "blue", "green")]
    ]

    def made(colors):
        return Scenes.from_probabilities({"color": colors}, **where)

    for scene in (made(colors), jax.jit(made)(colors)):
        assert run(NEAREST, scene).answer == 1
        np.testing.assert_allclose(
            np.asarray(scene.positions, float)[:, :2] + np.asarray(scene.origin)[:2], FAR, 1e-12
        )


def test_an_images_boxes_keep_their_origin():
    objects = [{"box": [500.1 - k, 300.1 - k, 600 + k * 1.01, 400 + k]} for k in range(3)]
    assert read_scenes({"objects": objects}).origin is None


def test_positions_that_no_origin_serves_are_refused():
    with pytest.raises(InputError, match="more than single precision"):
        read_scenes({"objects": [{"position": point} for point in np.vstack([FAR, -FAR]).tolist()]})


def test_nearest_stays_within_an_image():
    def image(*objects):
        return {"objects": [{"phrases": [word], "box": [x, 0, x + 9, 9]} for word, x in objects]}

    scenes = read_scenes([{"images": [image(("dog", 0), ("cat", 90)), image(("cat", 0))]}], "nlvr2")
    assert run('nearest(select("cat"), the("dog"))', scenes[0]).answer == 1


def test_counts_may_be_written_as_floats():
    assert are_right(["1.0", "3.000e+00", "1.5", "10"], [1, "3", 1, 1]).tolist() == [True, True, False, False]


def test_the_total_keeps_apart_from_a_type_named_all():
    row = {"count": 1, "accuracy": 0.0}
    summary = {
        "count": 3,
        "accuracy": 0.5,
        "by_type": {"all": row},
        "by_file": {},
        "failures": {},
        "metrics": {},
    }
    assert next(tables(summary)).rows == [["all", "1", "0.00%"], ["total", "3", "50.00%"]]


@pytest.mark.parametrize("key", ["scores", "confidense", "exists"])
def test_a_misnamed_confidence_does_not_make_an_object_certain(key):
    for content in (
        {"objects": [{key: 0.1}]},
        [{"image_id": 1, "category_id": 18, "bbox": [0, 0, 9, 9], key: 0.1}],
    ):
        with pytest.raises(InputError, match=f"`{key}` is not read"):
            read_scenes(content, "coco")
    assert read_scenes({"objects": [{key: 0.1, "confidence": 0.25}]}).existence[0, 0] == 0.25


def test_labels_may_have_decimal_commas(tmp_path):
    (tmp_path / "a.txt").write_text("16;0,5;0,5;0,2;0,2;0,9\r\n")
    assert run("exist(select(dog))", read_scenes(tmp_path / "a.txt", "coco")[0]).probability == 0.9


def predicted(folder, text):
    (folder / "questions.json").write_text(
        json.dumps({"questions": [{"answer": a} for a in (2, "red", [0, 1])]})
    )
    (folder / "answers").write_text(text, "utf-8")
    (found,) = read_predictions(folder / "answers", [symvqa.read_questions(folder / "questions.json")])
    return [prediction.answer for prediction in found]


@pytest.mark.parametrize(
    "text",
    [
        "2;\nred;\n[0, 1];\n",
        "\uff12\n\u201cred\u201d\n[0, 1]\n",
        '{"0": "2", "1": "red", "2": "[0, 1]"}',
        "id;answer\n0;2\n1;red\n2;[0, 1]\n",
    ],
)
def test_predictions_as_spreadsheets_and_language_models_write_them(tmp_path, text):
    assert predicted(tmp_path, text) == ["2", "red", [0, 1]]


def test_a_header_does_not_hide_ids_that_count_from_one(tmp_path):
    with pytest.raises(InputError, match="count from 1"):
        predicted(tmp_path, "id,answer\n1,2\n2,red\n3,0\n")
