"""Files as annotation tools, detectors and people's own scripts write them."""

import json

import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.datasets.predictions import read_predictions
from symvqa.language.errors import InputError

DOGS = "count(select(dog))"
CORNERS = {"xmin": 1, "ymin": 2, "xmax": 30, "ymax": 40}


@pytest.fixture
def write(tmp_path):
    def written(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return written


def answer(program, source, domain="coco"):
    scenes = symvqa.read_scenes(source, domain)
    return symvqa.run(program, scenes[0]).answer


@pytest.mark.parametrize(
    ("names", "text", "labels"),
    [
        ("data.yaml", "nc: 3\nnames: [no, dog, traffic_light]", "train/labels"),
        ("pets.yml", "names:\n  0: no\n  1: dog\n  2: traffic_light", "labels/val"),
        ("obj.names", "no\ndog\ntraffic_light\n", "obj_train_data"),
        ("classes.txt", "no\ndog\ntraffic_light\n", "labels"),
    ],
)
def test_labels_have_their_data_sets_classes(write, names, text, labels):
    write(names, text)
    path = write(f"{labels}/a.txt", "0 .1 .1 .1 .1\n1 .5 .5 .2 .2\n2 .9 .9 .1 .1")
    assert answer(DOGS, path) == "1"
    assert answer("rightmost(scene) | query(category)", path.parent) == "traffic light"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("names: [cat]", "different classes"),
        ("names: [dog", "YAML"),
        ("kpt_shape: [4, 2]\nnames: [dog]", "poses"),
    ],
)
def test_doubtful_lists_of_names_are_refused(write, text, cause):
    write("classes.txt", "dog")
    write("data.yaml", text)
    with pytest.raises(InputError, match=cause):
        answer(DOGS, write("labels/a.txt", "0 .5 .5 .2 .2"))


def test_a_track_is_no_confidence(write):
    assert answer(DOGS, write("a.txt", "16 .5 .5 .2 .2 0\n16 .1 .1 .1 .1 1")) == "2"


def test_other_lists_of_boxes(write):
    found = [{"score": 0.9, "label": "dog", "box": CORNERS}]
    assert answer(DOGS, write("a.json", found)) == "1"
    assert answer(DOGS, write("b.json", [CORNERS | {"confidence": 0.9, "class": 16, "name": "dog"}])) == "1"
    assert answer(DOGS, write("c.json", [])) == "0"
    assert [symvqa.run(DOGS, symvqa.from_detections(given)).answer for given in (found, [])] == ["1", "0"]


def test_panoptic_annotations(write):
    segments = [{"id": 5, "category_id": 1, "bbox": [0, 0, 9, 9], "iscrowd": 0}]
    annotations = [{"image_id": 1, "file_name": "1.png", "segments_info": segments}]
    content = {"categories": [{"id": 1, "name": "dog"}], "annotations": annotations}
    assert answer(DOGS, write("a.json", content)) == "1"


def test_visual_genomes_merged_objects_and_added_attributes():
    man, hat = (
        {"object_id": 1, "names": ["man"], "merged_object_ids": [9]},
        {"object_id": 2, "names": ["hat"]},
    )
    image = {
        "image_id": 1,
        "objects": [man, hat],
        "attributes": [{"attribute_id": 0, "attribute": hat | {"attributes": ["red"]}}],
        "relationships": [{"predicate": "WEARING", "subject_id": 9, "object_id": 2}],
    }
    assert answer("select(red) | relate(wearing) | count", [image], "gqa") == "1"
    with pytest.raises(InputError, match="regions"):
        answer("count(scene)", [{"image_id": 1, "regions": [image]}], "gqa")


@pytest.mark.parametrize(
    ("steps", "relation", "expected"),
    [
        ("select: man (2)->select: boy (1)->choose shorter:  [0, 1]", "near", "boy"),
        ("select: boy (1)->select: man (2)->choose shorter:  [0, 1]", "taller than", "man"),
        ("select: person (1)->filter: playing baseball [0]->query: name [1]", "near", "boy"),
        ("select: person (1)->filter: not(playing baseball) [0]->query: name [1]", "near", "man"),
        ("select: boy (1)->verify: playing baseball [0]", "near", "yes"),
    ],
)
def test_gqa_finds_a_fact_as_an_attribute_or_a_relation(steps, relation, expected):
    edges = [{"name": "playing", "object": "3"}, {"name": relation, "object": "2"}]
    objects = {
        "1": {"name": "boy", "relations": edges},
        "2": {"name": "man", "attributes": ["tall"]},
        "3": {"name": "baseball"},
    }
    scenes = symvqa.read_scenes({"7": {"objects": objects}}, "gqa")
    assert symvqa.run(symvqa.program_from_gqa(steps, scenes.domain), scenes[0]).answer == expected


def test_graphs_have_regions():
    cup = {"name": "cup", "x": 0, "y": 0, "w": 9, "h": 9}
    graphs = {"7": {"width": 99, "height": 99, "objects": {"1": cup}}}
    assert answer("count(select(left_half()))", graphs, "gqa") == "1"


@pytest.fixture
def questions(write):
    # Python writes NaN, which is not JSON.
    record = {"program_text": "count(scene)", "answer": "2", "question": float("nan")}
    return write("questions.json", {"questions": [record, record]})


@pytest.mark.parametrize(
    "content",
    [
        "[2, 3]",
        '[2, "3"]',
        "id,answer,pred\n0,2,2\n1,2,3",
        [{"id": at, "answer": "2", "pred_answer": 2 + at} for at in range(2)],
        [{"id": at, "answer": 2 + at, "response_time": 0.1} for at in range(2)],
    ],
)
def test_predictions_are_found(write, questions, content):
    (found,) = read_predictions(write("given", content), [symvqa.read_questions(questions)])
    assert [str(prediction.answer) for prediction in found] == ["2", "3"]


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        ([{"id": 0, "answer": "2", "generation": "3"}], 2, "`generation` may be the prediction"),
        ({"1": "2", "2": "2"}, 2, "count from 1"),
        (["There are two.", "2"], 0, "not looked for in a sentence"),
    ],
)
def test_doubtful_predictions_are_named(write, questions, capsys, content, status, message):
    path = write("given.json", content)
    assert main(["eval", "--questions", str(questions), "--from-predictions", str(path)]) == status
    assert message in capsys.readouterr().err


def test_results_without_boxes_say_so():
    with pytest.raises(InputError, match="no `bbox`"):
        answer(DOGS, [{"image_id": 1, "category_id": 1, "keypoints": [1, 2, 2], "score": 0.9}])
