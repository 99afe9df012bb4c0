"""Training for a domain that is not CLEVR: coloured spots, labelled with their centres alone."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx
from PIL import Image, ImageDraw, ImageOps

import symvqa
from symvqa.cli.main import main
from symvqa.models.perception.architecture import PerceptionArchitecture
from symvqa.models.perception.colorimeter import Colorimeter
from symvqa.models.perception.describer import ObjectFeatures
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.training import train
from symvqa.training.config import make_task, read_config

DOMAIN = """
[attributes.color]
values = ["red", "blue"]
[attributes.taste]
values = ["sweet", "sour"]
[relations.above]
"""
CONFIG = """
model = "perception"
domain = "spots.toml"
batch = 8
checkpoint_every = 1000
"""
LABELS = """
steps = 400
network = { width = 64, height = 64, slots = 5, channels = 8, features = 32, crop = 16, object_size = 14 }
optimizer = { learning_rate = 0.01 }
augmentation = { corrupt = 0.05, reframe = 0.05 }
data = [{ folder = ".", held_out = 32 }]
"""
ANSWERS = """
steps = 2
start = "labels"
optimizer = { learning_rate = 1e-4, weight_decay = 0 }
objectives = { labels = 0, answers = 1, questions = 2 }
augmentation = { foreign = 0 }
data = [{ folder = ".", scenes = "" }]
"""


def trained(folder, name):
    """The last metrics of a run. Its process is spared the tests' XLA flags, which slow augmentation."""
    command = [sys.executable, "-m", "symvqa", "train", folder / f"{name}.toml", "--out", folder / name]
    subprocess.run(command, env=os.environ | {"XLA_FLAGS": ""}, check=True)
    return json.loads((folder / name / "metrics.jsonl").read_text().splitlines()[-1])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng, scenes, questions = tmp_path_factory.mktemp("spots"), np.random.default_rng(0), [], []
    (folder / "images").mkdir()
    (folder / "others").mkdir()
    Image.new("RGB", (8, 8)).save(folder / "others/other.png")
    for index in range(300):
        image, objects = Image.new("RGB", (128, 128), "gray"), []
        for y in rng.permutation([24, 64, 104])[: rng.integers(1, 4)].tolist():
            x, color = int(rng.integers(16, 112)), str(rng.choice(["red", "blue"]))
            ImageDraw.Draw(image).circle((x, y), 11, color)
            objects.append({"color": color, "pixel_coords": [x, y]})
        rows = [entity["pixel_coords"][1] for entity in objects]
        above = [[j for j, other in enumerate(rows) if other < row] for row in rows]
        image.save(folder / f"images/{index}.png")
        scenes.append({"image_index": index, "objects": objects, "relationships": {"above": above}})
        colors = [entity["color"] for entity in objects]
        asked = {
            "count(select(red))": colors.count("red"),
            "most(scene, above) | query(color)": colors[np.argmin(rows)],
        }
        questions += [{"image_index": index, "program_text": k, "answer": v} for k, v in asked.items()]
    (folder / "scenes.json").write_text(json.dumps(scenes))
    (folder / "all.json").write_text(json.dumps(questions[-64:]))
    (folder / "questions.json").write_text(json.dumps(questions[::2]))
    (folder / "spots.toml").write_text(DOMAIN)
    (folder / "labels.toml").write_text(CONFIG + LABELS)
    (folder / "answers.toml").write_text(CONFIG + ANSWERS)
    return folder


@pytest.fixture(scope="module")
def labelled(folder):
    """The model that the labels teach."""
    trained(folder, "labels")
    return folder / "labels"


@pytest.mark.long
def test_a_model_learns_its_own_domain_and_loads_by_path(folder, labelled, capsys):
    files = ["--questions", str(folder / "all.json"), "--images", str(folder / "images")]
    assert main(["eval", *files, "--json", "--perception", str(labelled)]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["accuracy"] > 0.9


@pytest.mark.long
def test_a_new_model_restores_a_squeeze_and_refuses_gray(folder, labelled):
    perception = symvqa.load_perception(labelled)
    images = [Image.open(folder / f"images/{index}.png") for index in range(280, 300)]
    plain, squeezed, gray = (
        perception.scenes(map(change, images))
        for change in (Image.Image.copy, lambda image: image.resize((128, 64)), ImageOps.grayscale)
    )
    assert not plain.refusal.any() and not squeezed.refusal.any() and gray.refusal.all()
    np.testing.assert_array_equal((squeezed.existence > 0).sum(1), (plain.existence > 0).sum(1))


@pytest.mark.long
def test_an_inspector_is_trained_alone_on_bare_images(folder, labelled):
    alone = 'steps = 1\nstart = "labels"\nobjectives = { labels = 0 }\ndata = [{ folder = ".", scenes = "" }]'
    (folder / "alone.toml").write_text(CONFIG + alone)
    task = make_task(read_config(folder / "alone.toml"))
    _, metrics = nnx.eval_shape(lambda model, batch: task.loss(model, batch, None), task.model, task.batch(0))
    assert list(metrics) == ["inspector"]
    (folder / "alone.toml").write_text(CONFIG + alone.replace('start = "labels"', ""))
    with pytest.raises(symvqa.InputError, match="to train only an inspector, give a `start`"):
        read_config(folder / "alone.toml")


@pytest.mark.long
def test_what_no_label_taught_stays_unknown(folder, labelled):
    scene = symvqa.load_perception(labelled).scene(folder / "images/0.png")
    # The labels' `pixel_coords` are positions.
    assert scene.known.tolist() == [True, False, True, True, True]


@pytest.mark.long
def test_answers_alone_reach_the_first_layers(folder, labelled):
    last = trained(folder, "answers")
    before, after = (
        safetensors.numpy.load_file(folder / name / "weights.safetensors") for name in ("labels", "answers")
    )
    assert 0 < last["train"]["answers"] < 1 and "concepts" not in last["train"]
    # The foreign head never reaches the describer, and nothing decays.
    for name in ("describer.stem.convolution.kernel", "detector.up.1.convolution.kernel"):
        assert np.abs(after[name] - before[name]).max() > 1e-5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("slots = 5", "slots = 3"), "it has 3 objects; set `slots`"),
        (("held_out = 32", "held_out = 300"), "leaves none of its 300 images"),
        (('domain = "spots.toml"', 'domain = "coco"'), "no attribute of the domain `coco`|unknown relation"),
        (('folder = "."', 'folder = "part-*"'), "no such folder"),
        (("held_out = 32", 'images = "others"'), "no scene's `image_filename` names an image"),
    ],
)
def test_bad_data_is_refused_before_anything_is_written(folder, tmp_path, change, message):
    (folder / "bad.toml").write_text((CONFIG + LABELS).replace(*change))
    with pytest.raises(symvqa.InputError, match=message):
        train(folder / "bad.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_images_without_a_scene_keep_their_questions(folder):
    (folder / "few.json").write_text(json.dumps(json.loads((folder / "scenes.json").read_text())[:20]))
    mixed = LABELS.replace("held_out = 32", 'scenes = "few.json"') + "objectives = { answers = 1 }"
    (folder / "mixed.toml").write_text(CONFIG + mixed)
    summary = make_task(read_config(folder / "mixed.toml")).summary()
    assert summary == "training on 300 images, with 20 scenes and 300 questions; nothing teaches taste"


def test_concept_embeddings_can_score_in_place_of_the_linear_layer():
    def logits():
        network = PerceptionNetwork(
            PerceptionArchitecture(scoring="calibrated"), symvqa.load_domain(), rngs=nnx.Rngs(0)
        )
        return network(jax.numpy.zeros((2, 320, 480, 3), np.uint8)).logits

    assert [array.shape for array in jax.eval_shape(logits)] == [(2, 16), (2, 16, 16), (2, 2, 16, 16)]


def test_shapeblind_attributes_depend_on_colours_alone():
    domain, rng = symvqa.load_domain(), np.random.default_rng(0)
    colorimeter = Colorimeter(
        PerceptionArchitecture(features=16, shapeblind=("Colour",)), domain, rngs=nnx.Rngs(0)
    )
    colorimeter.where.kernel.set_value(rng.normal(size=(16, 64)).astype(np.float32))
    features, concepts = rng.normal(size=(2, 1, 3, 16)).astype(np.float32)
    swatches = np.repeat(np.float32([[[[200, 40, 40]], [[200, 40, 40]], [[40, 40, 200]]]]), 64, 2)
    (logits,) = nnx.jit(Colorimeter.__call__)(
        colorimeter, ObjectFeatures(None, None, features, None, swatches), concepts
    )
    red, another_red, blue = np.asarray(logits)[:, :8]
    assert np.allclose(red, another_red, atol=1e-4) and not np.allclose(red, blue, atol=0.1)
    assert (np.asarray(logits)[:, 8:] == concepts[0, :, 8:]).all()
    with pytest.raises(symvqa.InputError, match=r"`shapeblind` in .*did you mean `color`"):
        Colorimeter(PerceptionArchitecture(shapeblind=("colr",)), domain, rngs=nnx.Rngs(0))
