import copy
import json

import jax
import numpy as np
import pytest

import symvqa
from symvqa import InputError, read_scenes, save_scenes
from tests import toys

SCENE = {
    "objects": [
        {
            "color": {"red": 0.7, "brown": 0.3},
            "shape": "cube",
            "confidence": 0.9,
            "id": "a",
            "box": [0, 0, 1.5, 2],
        },
        {"color": "blue", "shape": "sphere", "id": 7},
    ],
    "relationships": {
        "left": [{"1": 0.8}, []],
        "right": [[], {"0": 0.8}],
        "front": [[], []],
        "behind": [[1], []],
    },
}


def assert_same(first, second):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), first, second)


def test_a_soft_scene_reads_as_written():
    scene = read_scenes({"scenes": [SCENE]}, slots=2)[0]
    assert_same(scene.existence, np.array([0.9, 1]))
    assert_same(scene.concepts[0, :8], np.array([0, 0.7, 0, 0, 0.3, 0, 0, 0]))
    assert_same(scene.relations, np.array([[[0, 0.8], [0, 0]], [[0, 0], [1, 0]]]))
    assert scene.known.tolist() == [True, False, False, True, True, True, True, False]


def test_case_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    text = json.dumps({"scenes": [SCENE]}, indent=1).upper().replace('"A"', '"a"')
    (tmp_path / "scenes.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert_same(read_scenes(tmp_path / "scenes.json"), read_scenes([SCENE]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"color": {"red": float("nan")}}, "color: red: a probability is a number from 0 to 1, not NaN"),
        ({"color": {"red": -0.1, "blue": 1.1}}, "color: red: a probability"),
        ({"color": {"red": 0.5, "blue": 0.4}}, "color: the probabilities sum to 0.9, not 1"),
        ({"color": "mauve"}, "color: unknown color `mauve`"),
        ({"color": 3}, "color: expected a name"),
        ({"color": None}, "it has no `color`, though others do"),
        ({"confidence": "high"}, "confidence: Expected `float`, got `str`"),
        ({"box": [3, 3, 1, 1]}, "box: a box is"),
        ({"position": [1, float("inf")]}, "position: expected 1 or 2 or 3 finite numbers"),
    ],
)
def test_a_bad_object_names_the_file_the_record_and_the_field(tmp_path, change, message):
    broken = copy.deepcopy(SCENE)
    broken["objects"][1] |= change
    (tmp_path / "scenes.json").write_text(json.dumps({"scenes": [SCENE, broken]}))
    with pytest.raises(InputError, match=rf"scenes\.json: scenes\[1\]: objects\[1\]: {message}"):
        read_scenes(tmp_path / "scenes.json")


@pytest.mark.parametrize(
    ("relationships", "message"),
    [
        ({"left": [[2], []]}, "indices below 2"),
        ({"left": [[1]]}, "1 rows, but the scene has 2 objects"),
        ({"left": [{"1": 2}, []]}, "row 0: a probability"),
        ({"left": [{"1": 0.9}, []], "right": [[], {"0": 0.2}]}, "they are one fact"),
        ({"leftt": [[], []]}, "did you mean `left`"),
    ],
)
def test_bad_relations(relationships, message):
    with pytest.raises(InputError, match=rf"scenes\[0\]: relationships\..*{message}"):
        read_scenes([SCENE | {"relationships": relationships}])


def test_too_many_objects_are_refused():
    with pytest.raises(InputError, match="1,025 objects; the limit is 1,024"):
        read_scenes([{"objects": [{}] * 1025}])


def test_saved_scenes_read_back(tmp_path):
    named = read_scenes([SCENE | {"image_filename": "a.png", "image_index": 4}])
    save_scenes(named, tmp_path / "named.json")
    assert_same(read_scenes(tmp_path / "named.json"), named)

    scenes = toys.random_scenes(0, 8, 4, sharpness=2)
    save_scenes(scenes, tmp_path / "toys.json")
    back = read_scenes(tmp_path / "toys.json", toys.TOYS, slots=4).anonymous()
    assert_same(back, scenes)


def test_format_1_stays_readable_and_a_later_one_is_refused():
    saved = {"info": {"symvqa_scenes": 1, "domain": "clevr"}, "scenes": [SCENE]}
    assert symvqa.read_scenes(saved).shape == (1,)
    with pytest.raises(InputError, match="format 2"):
        read_scenes(saved | {"info": {"symvqa_scenes": 2}})
