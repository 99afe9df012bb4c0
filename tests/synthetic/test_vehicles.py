"""Generated vehicles, in Super-CLEVR-3D's format."""

import json

import numpy as np
import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.language.answers import answer_text
from symvqa.synthetic import QuestionOptions, VehicleOptions, examples, render
from symvqa.synthetic.vehicle_shapes import BODY, GLASS, VEHICLES
from symvqa.synthetic.vehicles.questions import FAMILIES

COMMAND = ["generate", "--vehicles", "--images", "--image-size", "96", "64", "--questions-per-scene", "24"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vehicles")
    assert main([*COMMAND, "--out", str(folder), "--scenes", "8"]) == 0
    return folder


def records(folder, name):
    return json.loads((folder / f"{name}.json").read_text())[name]


def test_the_executor_agrees_with_every_family(folder):
    questions = symvqa.read_questions(folder / "questions.json", "superclevr")
    scenes, asked = symvqa.read_scenes(folder / "scenes.json", "superclevr"), records(folder, "questions")
    found = [symvqa.run(questions.program(at), scenes[q["image_index"]]).answer for at, q in enumerate(asked)]
    assert found == [answer_text(answer) for answer in questions.answers]
    assert {question["question_family_index"] for question in asked} == set(range(len(FAMILIES)))


def test_occlusion_is_what_taking_the_others_away_reveals(folder):
    scene = max(records(folder, "scenes"), key=lambda scene: sum(o["hidden_share"] for o in scene["objects"]))
    together, levels = render(scene), []
    for at, item in enumerate(scene["objects"]):
        covering = together.labels[render(scene | {"objects": [item]}).masks[0]]
        others = covering[covering != at]
        level, _, _, *occluder = scene["occlusion"][str(at)]["obj"]
        assert (level, occluder) == (
            (1, [str(np.bincount(others).argmax())]) if len(others) > 15 else (0, [])
        )
        assert together.visibility[at] == pytest.approx(1 - item["hidden_share"], abs=0.01)
        levels.append(level)
    assert set(levels) == {0, 1}


def test_a_vehicle_that_faces_left_shows_its_left_side_and_has_its_hood_on_the_left():
    def painted(part):
        item = {"shape": "sedan", "color": "gray", "material": "rubber", "size": "large", "rotation": 140}
        item |= {"3d_coords": [0, 0, 0.5], "parts": {part: {"color": "red", "material": "rubber"}}}
        image = render({"objects": [item]}, width=96, height=64).image.astype(int)
        return np.nonzero(image[..., 0] > image[..., 1] + 40)[1]

    assert painted("hood").mean() < 48 < painted("trunk").mean()
    assert len(painted("front_left_door")) > 5
    assert len(painted("front_right_door")) == 0


def test_parts_are_those_that_the_data_set_gives_each_shape(data):
    known = json.loads((data / "superclevr/part_dict.json").read_text())
    for shape, pieces in VEHICLES.items():
        assert {piece.name for piece in pieces} - {BODY, GLASS} <= set(known[shape])


def test_images_change_no_question(folder):
    example = next(examples(scene_options=VehicleOptions(), question_options=QuestionOptions(per_scene=24)))
    assert example.questions == records(folder, "questions")[: len(example.questions)]


def test_overwriting_removes_the_old_pictures(tmp_path):
    for count in ("2", "1"):
        assert main([*COMMAND, "--out", str(tmp_path), "--scenes", count, "--overwrite"]) == 0
    assert [path.name for path in (tmp_path / "images").iterdir()] == ["superCLEVR_train_000000.png"]


@pytest.mark.parametrize(
    ("option", "message"),
    [("--cogent=A", "not of vehicles"), ("--max-objects=9", "at most 8"), ("--length=long", "own questions")],
)
def test_options_that_do_not_apply_are_refused(tmp_path, capsys, option, message):
    assert main([*COMMAND, "--out", str(tmp_path / "out"), "--scenes", "1", option]) == 2
    assert message in capsys.readouterr().err
