import json

import numpy as np
import pytest

import symvqa
from symvqa import InputError, from_detections, run

DOG, CAT, BALL = [10, 40, 110, 140], [200, 50, 280, 120], [140, 130, 160, 150]
COCO = symvqa.load_domain("coco")


def chance(scene, name, index=0):
    return float(scene.existence[index] * scene.concepts[index, COCO.outcomes.index(name)])


def test_answers_give_the_users_ids_and_boxes():
    scene = from_detections([CAT, BALL, DOG], [0.9, 0.1, 0.95], ["Cat", "ball", 18], ids=["c", "b", "d"])
    answer = run("the(cat) | relate(left) | unique", scene)
    assert [(each.id, each.box) for each in answer.objects] == [("d", tuple(DOG))]


def test_a_long_tail_and_duplicates_do_not_inflate_counts():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 1000, (900, 2))
    boxes = np.vstack([np.hstack([corners, corners + 20]), DOG + rng.normal(0, 2, (6, 4)), [CAT]])
    scene = from_detections(boxes, [0.02] * 900 + [0.6, 0.9, 0.8, 0.7, 0.5, 0.5, 0.9], ["dog"] * 907)
    assert run("count(select(dog))", scene).distribution == pytest.approx({"2": 0.81, "1": 0.18, "0": 0.01})
    assert [each.id for each in run("select(dog)", scene).objects] == [901, 906]


def test_one_box_with_two_labels_is_one_object():
    scene = from_detections([DOG, DOG], [0.5, 0.3], ["dog", "cat"])
    assert (int(scene.mask.sum()), chance(scene, "dog"), chance(scene, "cat")) == pytest.approx((1, 0.5, 0.3))


@pytest.mark.parametrize(
    ("score", "classes", "dog"),
    [
        (1.0, {"dog": 0.6, "cat": 0.1}, 0.6),
        (1.0, {"dog": 0.9, "cat": 0.6}, 9 / 10.5),
        (0.65, {"dog": 0.65, "cat": 0.1}, 0.65),
        (0.9, np.where(np.arange(80) == 16, 0.9, 0.01), 0.9 * 9 / (9 + 79 / 99)),
        (None, np.eye(92)[18] * 0.7 + np.eye(92)[91] * 0.3, 0.7),
        (0.5, np.eye(80)[16] * 0.3 + np.eye(80)[15] * 0.1, 0.375),
        (None, np.eye(80)[16] * 0.3 + np.eye(80)[15] * 0.1, 0.3),
    ],
)
def test_class_scores_need_not_sum_to_one(score, classes, dog):
    assert chance(from_detections([DOG], score and [score], [classes]), "dog") == pytest.approx(dog)


def test_relations_are_soft_and_free_of_scale():
    def left(offset, scale):
        boxes = np.array([[0, 0, 100, 100], [offset, 300, offset + 100, 400]]) * scale
        return run(
            "related(the(dog), left, the(cat))", from_detections(boxes, [1, 1], ["dog", "cat"])
        ).distribution["yes"]

    assert left(0, 1) == pytest.approx(0.5)
    assert left(5, 1) == pytest.approx(left(5, 0.001))
    assert 0.6 < left(5, 1) < 0.9 < 0.999 < left(60, 1)


@pytest.mark.parametrize(
    ("relation", "holds"), [("inside", True), ("around", False), ("overlapping", True), ("near", True)]
)
def test_box_relations(relation, holds):
    scene = from_detections([DOG, [40, 60, 60, 80], [900, 900, 950, 950]], [1, 1, 1], ["dog", "tie", "cat"])
    assert run(f"the(dog) | relate({relation})", scene).answer == ([1] if holds else [])


def test_the_largest_box():
    scene = from_detections([CAT, DOG, BALL], [1, 1, 1], ["dog", "dog", "dog"])
    assert run("select(dog) | largest", scene).answer == 1


def test_scenes_made_one_by_one_are_saved_together(tmp_path):
    scenes = [
        from_detections([DOG], [0.9], ["dog"]),
        from_detections([DOG, CAT], [1, 1], ["dog", "cat"], slots=2),
    ]
    symvqa.save_scenes(scenes, tmp_path / "saved.json")
    assert symvqa.read_scenes(tmp_path / "saved.json", "coco").mask.sum(1).tolist() == [1, 2]
    with pytest.raises(InputError, match="saved with the domain `coco`"):
        symvqa.read_scenes(tmp_path / "saved.json")


def test_no_detections_is_an_empty_scene():
    assert run("count(scene)", from_detections(np.zeros((0, 4)), [], [])).answer == "0"


def test_a_results_file_has_a_scene_for_each_image(tmp_path):
    rows = [(9, 18, [10, 40, 100, 100], 0.9), (4, 1, [0, 0, 5, 5], 0.01), (9, 17, [200, 50, 80, 70], 0.8)]
    keys = "image_id", "category_id", "bbox", "score"
    (tmp_path / "results.json").write_text(json.dumps([dict(zip(keys, row, strict=True)) for row in rows]))
    scenes = symvqa.read_detections(tmp_path / "results.json")
    assert [image.id for image in scenes.image_names()] == [9, 4]
    assert [(each.id, each.box) for each in run("select(animal)", scenes[0]).objects] == [
        (0, tuple(DOG)),
        (2, tuple(CAT)),
    ]
    symvqa.save_scenes(scenes, tmp_path / "saved.json")
    assert run("select(animal)", symvqa.read_scenes(tmp_path / "saved.json", "coco")[0]) == run(
        "select(animal)", scenes[0]
    )


def test_a_missing_score_is_not_taken_for_certainty():
    found = {"image_id": 1, "category_id": 18, "bbox": DOG}
    with pytest.raises(InputError, match=r"\[1\]: some detections have a `score` and some have none"):
        symvqa.read_scenes([found | {"score": 0.5}, found | {"score": None}], "coco")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([DOG], [0.9, 0.8], ["dog"]), "`scores` needs one entry for each box"),
        (([DOG], [float("nan")], ["dog"]), "detection 0: score: a probability"),
        (([[5, 5, 1, 1]], [0.9], ["dog"]), "detection 0: box: a box is"),
        (([DOG], [0.9], ["dgo"]), "did you mean `dog`"),
        (([DOG], [0.9], [0]), "has no category 0"),
    ],
)
def test_bad_detections(arguments, message):
    with pytest.raises(InputError, match=message):
        from_detections(*arguments)
