import json
import subprocess
import sys
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from symvqa.datasets.clevr.programs import program_from_nodes
from symvqa.language.answers import answer_text
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.errors import InputError
from symvqa.language.frontend.checker import parse
from symvqa.language.reference import Reference
from symvqa.synthetic import QuestionOptions, SceneOptions, examples, generate, render


def read(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("plain") / "data", 30, seed=3, split="val")


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("drawn"), 4, seed=3, split="val", images=True)


def test_the_files_hold_the_examples(plain):
    stream = list(examples(30, seed=3, split="val"))
    questions = read(plain.out, "questions")["questions"]
    assert read(plain.out, "scenes")["scenes"] == [example.scene for example in stream]
    assert questions == [question for example in stream for question in example.questions]
    assert [question["question_index"] for question in questions] == list(range(300))
    assert plain[1:] == (30, 300, 0)
    assert sorted(path.name for path in plain.out.iterdir()) == ["questions.json", "scenes.json"]


def test_the_reference_interpreter_gives_every_answer(plain):
    scenes = {scene["image_filename"]: scene for scene in read(plain.out, "scenes")["scenes"]}
    for record in read(plain.out, "questions")["questions"]:
        program = (
            program_from_nodes(record["program"]) if "program" in record else parse(record["program_text"])
        )
        outcome = Reference(program)(CrispScene.from_record(scenes[record["image_filename"]], program.domain))
        assert (answer_text(outcome.answer), outcome.validity) == (record["answer"], 1)


def test_questions_in_clevrs_language_have_the_fields_of_the_release(data):
    official = read(data / "clevr/val", "questions")["questions"][0]
    for question in next(examples(question_options=QuestionOptions(language="clevr"))).questions:
        assert all(type(question[key]) is type(value) for key, value in official.items())
        assert all(step.keys() == official["program"][0].keys() for step in question["program"])


def test_info_is_enough_to_make_the_same_bytes_again(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    options = {"scene_options": SceneOptions(cogent="B"), "question_options": QuestionOptions(per_scene=2)}
    generate(first, 5, seed=-7, split="valB", **options)
    info = read(first, "scenes")["info"]
    assert info == read(first, "questions")["info"]
    assert (info["version"], info["format_version"]) == ("1.0", 1)
    generate(
        second,
        info["scene_count"],
        seed=info["seed"],
        split=info["split"],
        scene_options=SceneOptions(**info["scene_options"]),
        question_options=QuestionOptions(**info["question_options"]),
    )
    assert all(path.read_bytes() == (second / path.name).read_bytes() for path in first.iterdir())


def test_seeds_and_splits_share_no_scene():
    streams = (examples(10), examples(10, seed=1), examples(10, split="val"))
    assert len({str(example.scene["objects"]) for stream in streams for example in stream}) == 30


def test_a_short_run_is_the_start_of_the_endless_one():
    assert list(examples(3)) == list(islice(examples(), 3))


def test_a_data_set_may_have_no_questions(tmp_path):
    assert generate(tmp_path, 2, question_options=QuestionOptions(per_scene=0)).questions == 0
    assert read(tmp_path, "questions")["questions"] == []


def test_a_request_that_yields_no_question_ends_early(tmp_path):
    with pytest.raises(InputError, match=r"no question fits any of the first 100 scenes; allow more objects"):
        generate(tmp_path, 10**9, scene_options=SceneOptions(min_objects=0, max_objects=0))
    assert not list(tmp_path.iterdir())


def test_images_masks_and_annotations_agree(drawn):
    assert drawn.images == len(list((drawn.out / "images").iterdir())) == 4
    for scene in read(drawn.out, "scenes")["scenes"]:
        image, mask = (
            np.array(Image.open(drawn.out / name / scene["image_filename"])) for name in ("images", "masks")
        )
        again = render(scene)
        assert np.array_equal(image, again.image)
        assert mask.max() == len(scene["objects"])
        for index, item in enumerate(scene["objects"]):
            assert list(Image.fromarray(mask == index + 1).getbbox()) == item["box"]
            assert (mask == index + 1).sum() == item["visible_pixels"]
            assert item["visibility"] == pytest.approx(again.visibility[index], abs=1e-4)


def test_images_change_no_scene_and_no_question(plain, drawn):
    assert read(drawn.out, "questions")["questions"] == read(plain.out, "questions")["questions"][:40]
    for rich, bare in zip(
        *(read(summary.out, "scenes")["scenes"] for summary in (drawn, plain)), strict=False
    ):
        assert all(a.items() > b.items() for a, b in zip(rich["objects"], bare["objects"], strict=True))


def test_pixel_coords_are_in_the_images_own_frame():
    alone = SceneOptions(min_objects=1, max_objects=1)
    for scene, _, rendering in examples(3, images=True, image_size=(128, 128), scene_options=alone):
        column, row, _ = scene["objects"][0]["pixel_coords"]
        assert rendering.image.shape == (128, 128, 3)
        assert rendering.labels[row, column] == 0


def test_nothing_is_kept_of_a_scene_once_it_is_written(tmp_path):
    def peak(scenes):
        tracemalloc.start()
        try:
            generate(tmp_path / str(scenes), scenes, question_options=QuestionOptions(per_scene=0))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(50) + 100_000 > peak(300)  # The 250 more scenes take 400 kB even as JSON.


def test_another_process_writes_the_same_bytes_without_jax(plain, tmp_path):
    code = (
        "import sys; from symvqa.synthetic import generate;"
        "generate(sys.argv[1], 30, seed=3, split='val'); assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    assert all(path.read_bytes() == (tmp_path / path.name).read_bytes() for path in plain.out.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenes": 0}, "1 or more"),
        ({"scenes": 1e3}, "give an int"),
        ({"scenes": None}, "endless"),
        ({"seed": None}, "seed is None"),
        ({"split": "a/b"}, "goes in file names"),
        ({"split": ""}, "goes in file names"),
        ({"images": True, "image_size": (0, 10)}, "from 1 to 4096"),
        ({"images": True, "image_size": (480, 200)}, "cuts off objects.*at least 320"),
    ],
)
def test_bad_requests_name_the_cause_and_write_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        generate(tmp_path / "a" / "b", **{"scenes": 1} | options)
    assert not list(tmp_path.iterdir())
