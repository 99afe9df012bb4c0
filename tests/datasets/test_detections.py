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
    scene = from_detections(
        [CAT, BALL, DOG], [0.9, 0.1, 0.95], ["Cat", "ball", 18], numbering="ids", ids=["c", "b", "d"]
    )
    answer = run("the(cat) | relate(left) | unique", scene)
    assert [(entity.id, entity.box) for entity in answer.objects] == [("d", tuple(DOG))]


def test_a_long_tail_and_duplicates_do_not_inflate_counts():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 1000, (900, 2))
    boxes = np.vstack([np.hstack([corners, corners + 20]), DOG + rng.normal(0, 2, (6, 4)), [CAT]])
    scene = from_detections(boxes, [0.02] * 900 + [0.6, 0.9, 0.8, 0.7, 0.5, 0.5, 0.9], ["dog"] * 907)
    assert run("count(select(dog))", scene).distribution == pytest.approx({"2": 0.81, "1": 0.18, "0": 0.01})
    assert [entity.id for entity in run("select(dog)", scene).objects] == [901, 906]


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
    assert [(entity.id, entity.box) for entity in run("select(animal)", scenes[0]).objects] == [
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
        symvqa.read_scenes([found | {"score": 0.5}, found], "coco")
    thing = {"category": "dog", "score": None}
    for content in (
        [found | {"score": None}],
        {"objects": [thing]},
        {"objects": [thing | {"attributes": []}]},
    ):
        with pytest.raises(InputError, match="its `score` is null"):
            symvqa.read_scenes(content, "coco")
    with pytest.raises(InputError, match="detection 1: class: it has no score"):
        symvqa.from_detections([DOG, DOG], [0.5, None], ["dog", "cat"])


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


SHELF = {
    "attributes": {
        "product": {"values": ["milk", "juice", "cola"]},
        "state": {"values": ["open"], "exclusive": False},
    },
    "categories": {"1": "milk", "2": "juice", "3": "cola"},
}
ROW = {"image_id": 1, "category_id": 18, "bbox": [0, 0, 50, 50], "score": 0.9}


def seen(scene):
    """Each object's likeliest class, with the probability that it is there."""
    attribute, count = scene.domain.attributes[0], int(scene.mask.sum())
    tops = np.asarray(scene.concepts)[:count, attribute.columns].argmax(1)
    return [
        (attribute.values[top], round(float(p), 3)) for top, p in zip(tops, scene.existence, strict=False)
    ]


@pytest.mark.parametrize(
    ("label", "numbering"),
    [
        (18, "ids"),
        (16.0, "from0"),
        (17, "from1"),
        (1, ["cat", "dog"]),
        (5, {0: "N/A", 5: "dog"}),
        ({16: 0.9}, "from0"),
    ],
)
def test_a_stated_numbering(label, numbering):
    assert seen(from_detections([DOG], [0.9], [label], numbering=numbering)) == [("dog", 0.9)]


@pytest.mark.parametrize("label", [16, "16", {16: 0.9}, np.eye(81)[16]])
def test_bare_numbers_need_a_numbering(label):
    with pytest.raises(InputError, match="`numbering`"):
        from_detections([DOG], [0.01], [label])


def test_numbers_are_positions_in_a_domain_without_ids():
    domain = {"attributes": SHELF["attributes"]}
    assert seen(from_detections([DOG], [0.9], [1], domain=domain)) == [("juice", 0.9)]


@pytest.mark.parametrize(
    ("numbering", "product"), [("from0", "juice"), ("from1", "milk"), (["cola", "cola", "milk"], "cola")]
)
def test_a_row_with_a_background(numbering, product):
    arguments = [DOG], None, [[0, 0.9, 0, 0]]
    assert seen(from_detections(*arguments, domain=SHELF, numbering=numbering)) == [(product, 0.9)]
    with pytest.raises(InputError, match="`from0` if the background is last"):
        from_detections(*arguments, domain=SHELF)


@pytest.mark.parametrize(
    ("shift", "scores", "classes", "objects"),
    [
        (1, [0.98, 0.95], ["pizza", "dining table"], 2),
        (20, [0.99, 0.98], ["person"] * 2, 2),
        (20, [0.6, 0.5], ["person"] * 2, 2),
        (14, [0.99, 0.98], ["person"] * 2, 2),
        (14, [0.99, 0.4], ["person"] * 2, 1),
        (3, [0.99, 0.98], ["person"] * 2, 1),
        (0, None, ["person"] * 2, 2),
    ],
)
def test_merging_keeps_real_objects(shift, scores, classes, objects):
    boxes = [[0, 0, 100, 100], [shift, 0, shift + 100, 100]]
    assert len(seen(from_detections(boxes, scores, classes))) == objects


def test_a_low_score_is_doubt():
    assert seen(from_detections([DOG, CAT], [0.19, 0.004], ["dog", "cat"])) == [("dog", 0.19)]
    assert seen(from_detections([CAT], [0.004], ["cat"])) == [("cat", 0.004)]
    assert seen(from_detections([DOG], [0.19], ["dog"], min_score=0.2)) == []


def test_weak_boxes_are_bounded_but_each_class_keeps_its_best():
    boxes = [[10 * at, 0, 10 * at + 5, 5] for at in range(301)]
    scores = [*np.linspace(0.199, 0.1, 300), 0.06]
    found = seen(from_detections(boxes, scores, ["cat"] * 300 + ["dog"]))
    assert len(found) == 21 and found[-1] == ("dog", 0.06)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROW, ROW | {"category_id": 12, "score": 0.001}], r"\[1\]: class: .* no category 12; .*--numbering"),
        ([ROW | {"category_id": 16, "category": "dog"}], "`category_id` says `bird`, but its `category`"),
        ([ROW | {"class_scores": {"cat": 0.9}}], "`class_scores` says `cat`, but its `category_id`"),
        ([ROW | {"image_id": "a", "file_name": "a.jpg"}], "18 may be `horse` or `dog`"),
        ([ROW | {"confidence": 0.1}], "its `confidence` and its `score` differ"),
        ([ROW | {"iscrowd": 1}], "a crowd is an unknown number"),
        ([ROW | {"bbox_mode": 4}], "unknown box format"),
    ],
)
def test_results_that_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        symvqa.read_scenes(rows, "coco")


def test_other_spellings_of_results():
    rows = [
        {"image_id": 7, "category_id": 16, "name": "Dog", "bbox": DOG, "bbox_mode": 0, "confidence": 0.01},
        {"image_id": "007", "category_id": 15, "bbox": CAT, "bbox_mode": 0, "confidence": 0.5, "iscrowd": 0},
    ]
    scenes = symvqa.read_scenes(rows, "coco", numbering="from0")
    assert scenes.shape == (1,) and seen(scenes[0]) == [("dog", 0.01), ("cat", 0.5)]
    assert scenes.boxes[0, 0].tolist() == DOG


def test_a_detections_attributes_are_read():
    scenes = symvqa.read_scenes([ROW | {"category_id": 2, "attributes": ["open"]}], SHELF)
    assert scenes.concepts[0, 0, scenes.domain.outcomes.index("open")] == 1


def test_images_without_boxes_are_added_on_request(tmp_path):
    (tmp_path / "results.json").write_text(json.dumps([ROW]))
    scenes = symvqa.read_detections(tmp_path / "results.json", images=["1", 2, "2"])
    assert [image.id for image in scenes.image_names()] == [1, 2] and scenes.mask.sum(1).tolist() == [1, 0]
