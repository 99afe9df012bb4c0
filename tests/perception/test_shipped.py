"""The weights that ship, through the library and the command line."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

import symvqa
from symvqa.cli.main import main
from symvqa.models.saving import SHIPPED
from symvqa.synthetic import examples, render

pytestmark = pytest.mark.usefixtures("optimised")

FOLDER = SHIPPED / "clevr-perception"


@pytest.fixture(scope="module")
def perception():
    return symvqa.load_perception()


@pytest.fixture(scope="module")
def example():
    return next(examples(seed=5, split="test", images=True))


def command(capsys, *arguments):
    status = main([*map(str, arguments), "--json"])
    out, error = capsys.readouterr()
    return status, json.loads(out) if out else error


def test_the_weights_are_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 12e6


def test_objects_come_from_left_to_right_with_boxes_in_the_images_pixels(perception, example):
    objects = sorted(example.scene["objects"], key=lambda entity: entity["pixel_coords"][0])
    scene = perception.scene(Image.fromarray(example.rendering.image).resize((960, 640)))
    found = symvqa.run("scene", scene).objects
    assert len(found) == len(objects)
    np.testing.assert_allclose(
        [member.box for member in found], [2 * np.array(e["box"]) for e in objects], atol=8
    )
    np.testing.assert_allclose(scene.positions[: len(found)], [e["3d_coords"] for e in objects], atol=0.5)


@pytest.mark.parametrize(
    ("size", "resampling", "margin"),
    [
        ((224, 224), "BILINEAR", 0),
        ((128, 128), "NEAREST", 0),
        ((200, 400), "BICUBIC", 0),
        ((640, 200), "LANCZOS", 0),
        ((224, 224), "BOX", 30),
    ],
)
def test_a_squeezed_image_gives_the_same_objects_in_its_own_pixels(
    perception, example, size, resampling, margin
):
    image = Image.fromarray(example.rendering.image)
    squeezed = ImageOps.expand(image.resize(size, Image.Resampling[resampling]), margin, "white")
    plain, scene, count = perception.scene(image), perception.scene(squeezed), len(example.scene["objects"])
    assert scene.refusal == 0 and (scene.existence > 0).sum() == count
    for attribute in perception.domain.attributes:
        found, wanted = (seen.concepts[:count, attribute.columns].argmax(-1) for seen in (scene, plain))
        np.testing.assert_array_equal(found, wanted)
    restored = (scene.boxes[:count] - margin) * np.tile(np.divide(image.size, size), 2)
    np.testing.assert_allclose(restored, plain.boxes[:count], atol=6)


@pytest.mark.parametrize(
    "change",
    [
        ImageOps.grayscale,
        lambda image: np.asarray(image)[..., ::-1],
        lambda image: np.asarray(image.resize((224, 224)))[..., ::-1],
        lambda image: image.crop((150, 90, 342, 218)),
        lambda image: ImageOps.fit(image, (224, 224)),
        lambda image: image.rotate(8),
        lambda image: image.resize((60, 40), Image.Resampling.NEAREST),
    ],
    ids=["gray", "BGR", "squeezed BGR", "close-up", "central square", "rotated", "tiny"],
)
def test_forms_that_would_be_misread_get_no_answer(perception, example, change):
    scene = perception.scene(change(Image.fromarray(example.rendering.image)))
    assert scene.refusal == symvqa.Status.OUT_OF_DOMAIN


def test_scenes_are_saved_and_read_again(perception, example, tmp_path):
    symvqa.save_scenes(perception.scenes([example.rendering.image]), tmp_path / "seen.json")
    answer = symvqa.run("count(scene)", symvqa.read_scenes(tmp_path / "seen.json")[0])
    assert answer.answer == str(len(example.scene["objects"]))


def test_more_objects_than_slots_get_no_answer(perception, tmp_path):
    ball = {"shape": "sphere", "color": "red", "size": "small", "material": "rubber"}
    objects = [ball | {"3d_coords": [1.3 * x - 2.6, 1.3 * y - 2, 0.35]} for x in range(5) for y in range(4)]
    scenes = perception.scenes([render({"objects": objects[:count]}).image for count in (0, 14, 20)])
    answers = symvqa.run("count(scene)", scenes)
    assert [(answer.answer, answer.status) for answer in answers] == [
        ("0", "ok"),
        ("14", "ok"),
        (None, "too_many_objects"),
    ]
    with pytest.raises(symvqa.InputError, match="scene 2 is of a refused image"):
        symvqa.save_scenes(scenes, tmp_path / "seen.json")


def test_a_spoilt_or_turned_picture_is_no_photograph(perception, data):
    picture = Image.open(min((data / "clevr/train/images").iterdir()))
    spoilt = picture, picture.convert("L"), picture.rotate(90, expand=True), ImageOps.flip(picture)
    assert not any(map(perception.is_foreign, [*spoilt, Image.new("RGB", (480, 320), "white")]))
    assert all(map(perception.is_foreign, sorted((data / "gqa/images").iterdir())))


def test_photographs_get_no_answer(perception, data, capsys):
    photographs = sorted((data / "gqa/images").iterdir())
    assert set(perception.scenes(photographs).refusal.tolist()) == {symvqa.Status.OUT_OF_DOMAIN}
    status, printed = command(capsys, "run", "count(scene)", "--image", photographs[0], "--domain", "clevr")
    assert (status, printed["answer"], printed["status"], printed["distribution"]) == (
        1,
        None,
        "out_of_domain",
        {},
    )
    assert main(["run", "count(scene)", "--image", str(photographs[0]), "--domain", "clevr"]) == 1
    assert "--domain gqa" in capsys.readouterr().out


def test_eval_reads_real_images(data, capsys):
    folder = data / "clevr/val"
    status, printed = command(
        capsys, "eval", "--questions", folder / "questions.json", "--images", folder / "images"
    )
    assert (status, printed["count"], printed["skipped"]) == (0, 330, 4670)
    assert printed["accuracy"] >= 0.99


def test_eval_finds_an_image_by_its_number_and_skips_indices(example, tmp_path, capsys):
    Image.fromarray(example.rendering.image).save(tmp_path / "shot_007.jpg")
    asked = [("count(scene)", len(example.scene["objects"])), ("scene", [0])]
    records = [{"image_index": 7, "program_text": text, "answer": answer} for text, answer in asked]
    (tmp_path / "questions.json").write_text(json.dumps(records))
    status, printed = command(
        capsys, "eval", "--questions", tmp_path / "questions.json", "--images", tmp_path
    )
    assert (status, printed["count"], printed["accuracy"], printed["skipped"]) == (0, 1, 1, 1)


def test_a_model_survives_having_its_keys_sorted(perception, tmp_path):
    path = shutil.copytree(FOLDER, tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert symvqa.load_perception(path.parent).domain.has_the_facts_of(perception.domain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--image", "a.png", "--domain", "superclevr"], "sees the domain `clevr`"),
        (["--image", "a.png", "--index", "1"], "no use with --image"),
        (["--image", "a.png", "--perception", "nowhere"], "expected the folder of a saved model"),
        (["--scenes", "a.json", "--perception", FOLDER], "no use with --scenes"),
    ],
)
def test_options_that_do_not_fit(options, message, capsys):
    status, printed = command(capsys, "run", "count(scene)", *options)
    assert status == 2 and message in printed


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights.safetensors", lambda content: content[:-100], "damaged or cut off"),
        (
            "model.json",
            lambda content: content.replace(b'"symvqa_model": 1', b'"symvqa_model": 9'),
            "format 9",
        ),
        ("model.json", lambda content: content.replace(b'"perception"', b'"parser"'), "is a parser model"),
        ("model.json", lambda content: content.replace(b'"gray",', b'"gray", "pink",', 1), "does not fit"),
    ],
)
def test_a_damaged_model_names_the_cause(tmp_path, name, change, message):
    folder = shutil.copytree(FOLDER, tmp_path / "model")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(symvqa.InputError, match=message):
        symvqa.load_perception(folder)
