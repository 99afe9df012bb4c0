"""Files as other tools write them."""

import gzip
import json
import os
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import symvqa
from symvqa import InputError
from symvqa.cli.main import main
from symvqa.datasets.detections.masks import box_of_mask
from symvqa.datasets.predictions import read_predictions
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate, score_predictions

THINGS = [{"color": color, "shape": "cube"} for color in ("red", "blue", "red")]
SCENES = [{"image_index": 0, "objects": THINGS}, {"image_index": 1, "objects": THINGS[:1]}]
QUESTIONS = [
    {"image_index": 0, "program_text": "count(select(red))", "answer": 2},
    {"image_index": 1, "program_text": "the(cube) | query(color)", "answer": "red"},
]
GRAPHS = [{"imageId": id, "objects": {"1": {"name": name}}} for id, name in (("7", "cup"), ("8", "hat"))]
ABOUT_GRAPHS = [
    {"questionId": id, "imageId": id, "semanticStr": "select: cup->exist: ? [0]", "answer": answer}
    for id, answer in (("7", "yes"), ("8", "no"))
]


def written(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def lines(records):
    return "".join(json.dumps(record) + "\r\n" for record in records)


def answers(scenes, *programs):
    return [symvqa.run(program, scenes).answer for program in programs]


def scored(questions, scenes, domain):
    file = SceneFile(scenes, domain)
    return evaluate([symvqa.read_questions(questions, file.domain)], file)


@pytest.fixture(params=["lines", "gzip", "gzipped lines", "utf-16", "pipe"])
def stored(request, tmp_path):
    pipes = []

    def store(records):
        form, path = request.param, tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        data = (lines(records) if "lines" in form else json.dumps(records)).encode(
            "utf-16" if "16" in form else "utf-8"
        )
        if form == "pipe":
            pipes.extend(os.pipe())
            with os.fdopen(pipes.pop(), "wb") as pipe:
                pipe.write(data)
            return f"/dev/fd/{pipes[-1]}"
        path = path.with_suffix(".json.gz") if "gzip" in form else path
        path.write_bytes(gzip.compress(data) if "gzip" in form else data)
        return path

    yield store
    for pipe in pipes:
        os.close(pipe)


def test_every_reader_takes_every_encoding(stored):
    assert scored(stored(QUESTIONS), stored(SCENES), "clevr").predictions == ["2", "red"]
    assert scored(stored(ABOUT_GRAPHS), stored(GRAPHS), "gqa").predictions == ["yes", "no"]
    boxes = [{"image_id": 1, "category_id": 18, "bbox": [x, 0, 5, 5], "score": 0.9} for x in (0, 10)]
    assert answers(symvqa.read_detections(stored(boxes))[0], "count(select(dog))") == ["2"]
    files = [symvqa.read_questions(stored(QUESTIONS))]
    said = [{"question_id": 0, "text": "Two."}, {"question_id": 1, "text": "**Red**."}]
    assert score_predictions(files, read_predictions(stored(said), files)).accuracy == 1
    assert (
        symvqa.read_questions(stored([{"identifier": "a-1-0-0", "sentence": "Dogs."}] * 2)).ids[1]
        == "a-1-0-0"
    )


@pytest.mark.parametrize("read", [symvqa.read_scenes, symvqa.read_questions])
@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.json.gz", gzip.compress(b"[]" * 99)[:-9], "not a valid .gz file, or cut off"),
        ("a.json.gz", b"[]", "not a valid .gz file"),
        ("a.json", gzip.compress(b"[]", mtime=2**30), "name ends with .gz"),
        ("a.json", b"", "it is empty"),
        ("a.jsonl", b'{"question": "a", "objects": []}\n{"question"', "not valid JSON, or cut off"),
    ],
    ids=range(5),
)
def test_a_damaged_file_says_how(tmp_path, read, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path / name)


def test_annotations_bring_their_own_categories_and_images(tmp_path, capsys):
    boxes = [(1, 18, 0), (1, 18, 0), (1, 3, 0), (3, 3, 1)]
    content = {
        "images": [{"id": id, "file_name": f"{id}.jpg"} for id in (1, 2, 3)],
        "categories": [{"id": 18, "name": "Helmet"}, {"id": 3, "name": "traffic_light"}],
        "annotations": [
            {"id": id, "image_id": image, "category_id": category, "bbox": [0, 0, 9, 9], "iscrowd": crowd}
            for id, (image, category, crowd) in enumerate(boxes)
        ],
    }
    scenes = symvqa.read_scenes(content, "coco")
    assert answers(scenes[0], "count(select(helmet))", "count(select(outdoor))", "exist(select(dog))") == [
        "2",
        "1",
        "no",
    ]
    assert [answer.answer for answer in symvqa.run("count(scene)", scenes)] == ["3", "0", None]
    command = [
        "run",
        "count(select(helmet))",
        "--domain",
        "coco",
        "--scenes",
        str(written(tmp_path / "a", content)),
    ]
    assert (main(command), main([*command, "--image-id", "3.jpg"])) == (0, 2)
    assert "it has a crowd" in capsys.readouterr().err
    with pytest.raises(InputError, match="unknown color `Helmet`"):
        symvqa.read_scenes(content)


def test_a_mask_gives_its_box():
    mask = np.zeros((40, 6), int)
    mask[3:25, 1], mask[20:30, 2:4] = 1, 1
    runs = np.diff([0, *np.flatnonzero(np.diff(mask.T.ravel())) + 1, mask.size]).tolist()
    assert runs == [43, 22, 35, 10, 30, 10, 90]
    # The last four as changes: -12, -5, 0 and 60.
    for counts in (runs, "[1f0S1DK0l1"):
        assert box_of_mask({"size": [40, 6], "counts": counts}) == [1, 3, 3, 27]
    assert box_of_mask({"size": [4, 4], "counts": [3, 2, 11]}) == [0, 0, 2, 4]
    found = {
        "image_id": 1,
        "category_id": 18,
        "score": 0.9,
        "segmentation": {"size": [40, 6], "counts": runs},
    }
    assert symvqa.run("the(dog)", symvqa.read_scenes([found], "coco")[0]).objects[0].box == (1, 3, 4, 30)
    with pytest.raises(InputError, match=r"\[0\]: segmentation: .*do not add up"):
        symvqa.read_scenes([found | {"segmentation": {"size": [4, 4], "counts": [3]}}], "coco")


def test_ultralytics_results_go_by_their_names():
    dog = {
        "name": "dog",
        "class": 0,
        "confidence": 0.9,
        "track_id": 4,
        "box": {"x1": 1, "y1": 2, "x2": 5, "y2": 8},
    }
    assert symvqa.run("the(dog)", symvqa.read_scenes([dog], "coco")[0]).objects == [(0, 4, (1, 2, 5, 8), 1)]
    frames = symvqa.run("exist(select(dog))", symvqa.read_scenes([[], [dog]], "coco"))
    assert [answer.distribution.get("yes", 0) for answer in frames] == pytest.approx([0, 0.9])


@pytest.mark.parametrize(
    ("line", "chance"),
    [
        ("16 0.5 0.5 0.5 1", 1),
        ("16 0.5 0.5 0.5 1 0.75", 0.75),
        ("16 0.5 0.5 0.5 1 0.75 1", 0.75),
        ("16 0.25 0 0.75 0 0.75 1 0.25 1", 1),
        ("16 0.25 0 0.75 0 0.5 1 0.75", 0.75),
    ],
)
def test_a_label_is_a_box_or_an_outline_of_a_class_from_zero(tmp_path, line, chance):
    found = symvqa.run("select(dog)", symvqa.read_detections(written(tmp_path / "a.txt", line + "\n"))[0])
    assert found.objects == [(0, 0, (0.25, 0, 0.75, 1), chance)]


def test_a_folder_of_labels_has_an_image_for_each_and_may_name_its_classes(tmp_path):
    for name, text in {"classes": "cat\ndog\n", "a": "1 .5 .5 .1 .1\n0 .5 .5 .1 .1\n", "b": ""}.items():
        written(tmp_path / f"{name}.txt", text)
    asked = [{"image_filename": f"{name}.jpg", "program_text": "count(select(dog, animal))"} for name in "ba"]
    assert scored(written(tmp_path / "q.json", asked), tmp_path, "coco").predictions == ["0", "1"]
    with pytest.raises(InputError, match=r"b\.txt: line 2: .*in shares of the image"):
        symvqa.read_detections(written(tmp_path / "b.txt", "\n0 50 50 10 10").parent)


def test_a_number_that_is_no_category_id_needs_its_numbering():
    rows = [{"image_id": 1, "class_id": 16, "bbox": [0, 0, 9, 9], "score": 0.9}]
    with pytest.raises(InputError, match="number their classes in several ways"):
        symvqa.read_scenes(rows, "coco")
    assert answers(symvqa.read_scenes(rows, "coco", numbering="from0")[0], "count(select(dog))") == ["1"]


def test_a_detectors_whole_output_is_one_argument():
    boxes, scores, classes = np.array([[0.0, 0, 9, 9]]), np.array([0.75]), np.array([16])
    supervision = SimpleNamespace(xyxy=boxes, confidence=scores, class_id=classes, tracker_id=None, data={})
    named = SimpleNamespace(**vars(supervision) | {"data": {"class_name": np.array(["dog"])}})
    yolo = SimpleNamespace(
        boxes=SimpleNamespace(xyxy=boxes, conf=scores, cls=1.0 * classes, id=None), names={16: "dog"}
    )
    torchvision = {"boxes": boxes, "scores": scores, "labels": classes + 2}
    for output, numbering in ((supervision, "from0"), (named, None), ([yolo], None), (torchvision, "ids")):
        scene = symvqa.from_detections(output, numbering=numbering)
        assert symvqa.run("select(dog)", scene).objects == [(0, 0, (0, 0, 9, 9), 0.75)]
    with pytest.raises(InputError, match="number their classes in several ways"):
        symvqa.from_detections(torchvision)
    with pytest.raises(InputError, match="give `boxes`, `scores` and `classes`"):
        symvqa.from_detections(boxes)


def test_visual_genome_knows_only_what_its_file_has():
    cup = {"object_id": 1, "names": ["cups", "Mug"], "x": 0, "y": 0, "w": 2, "h": 2}
    table = {"object_id": 2, "name": "table", "x": 0, "y": 2, "w": 9, "h": 2}
    white, edge = cup | {"attributes": ["White"]}, {"predicate": "ON"}
    asked = "count(select(mug, cup))", "exist(select(white))", "select(table) | relate(on) | count"
    for fields, expected in (
        (
            {"objects": [white, table], "relationships": [edge | {"subject_id": 1, "object_id": 2}]},
            ["1", "yes", "1"],
        ),
        ({"objects": [cup, table]}, ["1", None, None]),
        ({"attributes": [white, table]}, ["1", "yes", None]),
        ({"relationships": [edge | {"subject": cup, "object": table}]}, ["1", None, "1"]),
    ):
        assert answers(symvqa.read_scenes([{"image_id": 5, **fields}], "gqa")[0], *asked) == expected


def test_iep_questions_are_read_with_their_vocabulary(tmp_path):
    tokens = ["<NULL>", "<START>", "<END>", "count", "filter_color[red]", "scene", "less_than", "1", "yes"]
    programs = [[3, 4, 5], [6, 3, 4, 5, 3, 5], [5, 4, 3, 5, 3, 6], [3, 3]]
    with h5py.File(tmp_path / "questions.h5", "w") as file:
        file["programs"] = [[1, *program, 2, *[0] * (6 - len(program))] for program in programs]
        file["image_idxs"], file["answers"] = [1, 0, 0, 0], [7, 8, 8, 7]
    with pytest.raises(InputError, match=r"put that at .*vocab\.json"):
        symvqa.read_questions(tmp_path / "questions.h5")
    numbers = {token: number for number, token in enumerate(tokens)}
    written(tmp_path / "vocab.json", {"program_token_to_idx": numbers, "answer_token_to_idx": numbers})
    report = scored(tmp_path / "questions.h5", SCENES, "clevr")
    assert (report.predictions, report.accuracy) == (["1", "yes", "yes", None], 0.75)


@pytest.mark.parametrize(
    "place",
    [
        lambda x, y: {"x": x, "y": y, "width": 10, "height": 10},
        lambda x, y: {"bbox": [x, y, 10, 10]},
        lambda x, y: {"bbox": [x, y, x + 10, y + 10], "pixel_coords": [x + 5, y + 5, 200 - y]},
        lambda x, y: {"pixel_coords": [x, y, 200 - y]},
        lambda x, y: {"pixel_coords": [x, y]},
    ],
)
def test_a_fork_places_its_objects_in_the_picture(place):
    objects = [
        thing | place(*point) for thing, point in zip(THINGS, [(90, 20), (20, 50), (40, 90)], strict=True)
    ]
    scene = symvqa.read_scenes({"objects": objects})[0]
    assert answers(scene, "leftmost(scene)", "most(scene, front)", "nearest(scene, the(blue))") == [1, 2, 2]


def test_a_bbox_that_could_be_either_is_refused():
    with pytest.raises(InputError, match="bbox: it may end with a size or with a corner"):
        symvqa.read_scenes({"objects": [thing | {"bbox": [1, 1, 9, 9]} for thing in THINGS]})


def test_clevr_math_adds_the_number_that_was_drawn(tmp_path):
    def asked(operation, question="", **drawn):
        steps = [("scene", []), ("count", [0]), ("choose", [0]), (operation, [1, 2])]
        program = [{"type": name, "inputs": inputs} | drawn for name, inputs in steps]
        return {"image_index": 0, "question": question, "program": program}

    questions = [asked("subtraction", _output=2), asked("addition", "Add 4 cubes."), asked("addition")]
    report = scored(written(tmp_path / "q.json", questions), SCENES, "clevr")
    assert report.predictions == ["1", "7", None]
    assert "questions[2]: program[2]: it draws a number" in report.invalid[0]


def test_referring_expressions_count_in_the_picture_and_see_by_masks(tmp_path, capsys):
    def referring(function, values, output):
        last = {"type": function, "inputs": [0], "value_inputs": values, "_output": output}
        return {"image_index": 0, "refexp": "", "program": [{"type": "scene", "inputs": []}, last]}

    # On the ground object 0 is leftmost, but in the picture it is second. It hides a quarter of object 2.
    places = [([0, -3, 0], [20, 5, 1]), ([0, 0, 0], [10, 5, 3]), ([0, 3, 0], [30, 5, 2])]
    scene = {
        "objects": [
            thing | {"3d_coords": world, "pixel_coords": seen}
            for thing, (world, seen) in zip(THINGS, places, strict=True)
        ],
        "obj_bbox": {"1": [16, 0, 10, 1], "2": [5, 0, 10, 1], "3": [24, 0, 8, 1]},
        "obj_mask": {"1": "16,10,153574", "2": "5,10,153585", "3": "26,6,153568"},
    }
    expressions = [
        referring("filter_ordinal", ["the second one of the", "from left"], [0]),
        referring("filter_ordinal", ["the first one of the", "from right"], [2]),
        referring("filter_ordinal", ["the third one of the", "from front"], [1]),
        referring("filter_visibleout", ["partially visible"], [2]),
        referring("filter_color", ["red"], [0]),
    ]
    questions, scenes = (
        written(tmp_path / "q.json", {"refexps": expressions}),
        written(tmp_path / "s.json", scene),
    )
    assert main(["eval", "--json", "--questions", str(questions), "--scenes", str(scenes)]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["accuracy"], summary["metrics"]["set_iou"]) == (0.8, 0.9)
    assert scored(questions, scenes, "clevr").predictions == [[1], [2], [2], None, [0, 2]]


@pytest.mark.parametrize("copies", [1, 40])
def test_an_invalid_program_is_one_wrong_answer(tmp_path, capsys, copies):
    questions = [QUESTIONS[0] | {"program_text": "count(redden(scene))"}, *QUESTIONS] * copies
    scenes, page = str(written(tmp_path / "s.json", SCENES)), str(tmp_path / "page.html")
    command = [
        "eval",
        "--scenes",
        scenes,
        "--json",
        "--questions",
        str(written(tmp_path / "q.json", questions)),
    ]
    assert main(command + ["--true-scenes", scenes, "--html", page] * (copies == 1)) == 0
    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    assert (summary["accuracy"], summary["failures"]) == (2 / 3, {"invalid_program": copies})
    assert (summary["methods"], summary["by_type"]["unknown"]["count"]) == ({"exact": 1}, copies)
    assert "q.json: questions[0]: unknown operation `redden`" in printed.err
    written(tmp_path / "q.json", questions[:1])
    assert main(command) == 2


@pytest.mark.parametrize("semantics", ["probabilistic", "threshold"])
def test_invalid_programs_about_graphs_leave_the_others_their_types(tmp_path, semantics):
    faulty = [ABOUT_GRAPHS[0] | {"semanticStr": text} for text in ("select cup", "select: ->exist: ? [0]")]
    file = SceneFile(GRAPHS, "gqa")
    questions = symvqa.read_questions(written(tmp_path / "q.json", faulty + ABOUT_GRAPHS), file.domain)
    report = evaluate([questions], file, semantics)
    assert (report.predictions, report.scored) == ([None, None, "yes", "no"], {"unknown": 2, "exist": 2})
    assert report.failures == {"invalid_program": 2}


def test_certain_and_uncertain_scenes_share_a_file_over_an_open_domain(tmp_path):
    scenes = [
        {"image_id": id, "objects": [{"name": "cup", "confidence": p}]} for id, p in ((7, 1), (8, 0.25))
    ]
    file = SceneFile(scenes, "gqa")
    report = evaluate([symvqa.read_questions(written(tmp_path / "q.json", ABOUT_GRAPHS), file.domain)], file)
    assert (report.predictions, report.marks.confidence.tolist()) == (["yes", "no"], [1, 0.75])
