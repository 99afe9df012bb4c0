"""Small runs of neural modules, and their use from the commands and from Python."""

import json
from pathlib import Path

import h5py
import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx

import symvqa
from symvqa.cli.main import main
from symvqa.models.modules.backbones import Backbone
from symvqa.synthetic import QuestionOptions, generate
from symvqa.training import train

IMAGE, PROGRAM = "images/CLEVR_train_000000.png", "count(select(large))"
PICTURES = (
    'data = [{ questions = "questions.json", images = "images", scenes = "scenes.json", masks = "masks" }]'
)
FEATURES = 'data = [{ questions = "questions.json", features = "features.h5", held_out = 1 }]'


def trained(folder, name, *lines):
    (folder / f"{name}.toml").write_text("\n".join(['model = "modules"', "batch = 2", *lines]))
    return train(folder / f"{name}.toml", folder / name)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two images, modules that have learned their questions by heart, and the images' features."""
    generate(
        folder := tmp_path_factory.mktemp("modules"),
        2,
        images=True,
        question_options=QuestionOptions(per_scene=6),
    )
    records = json.loads((folder / "questions.json").read_text())["questions"]
    for at, scene in enumerate(json.loads((folder / "scenes.json").read_text())["scenes"]):
        count = sum(entity["size"] == "large" for entity in scene["objects"])
        records.append({"program_text": PROGRAM, "answer": count, "image_index": at})
    (folder / "questions.json").write_text(json.dumps(records))
    network = 'network = { channels = 8, kernel = 1, referent = "pooled" }'
    objectives = "objectives = { steps = 0.2, concepts = 0.2, attention = 3e-5 }"
    trained(folder, "run", "steps = 100", "optimizer.learning_rate = 2e-2", network, objectives, PICTURES)
    modules = symvqa.load_modules(folder / "run")
    with h5py.File(folder / "features.h5", "w") as file:
        maps = [modules.look(path)[0] for path in sorted(folder.glob("images/*"))]
        file["features"] = np.moveaxis(np.array(maps, np.float32), -1, 1)
    return folder, modules


@pytest.fixture
def command(made, monkeypatch, capsys):
    monkeypatch.chdir(made[0])

    def run(*arguments, status=0):
        assert main([*arguments, "--modules", "run"]) == status
        return capsys.readouterr()

    return run


def test_they_learn_answers_and_attention_and_read_ieps_features_alike(command):
    asking = "eval", "--questions", "questions.json", "--json", "--images"
    seen = json.loads(command(*asking, "images", "--true-scenes", "scenes.json").out)
    assert seen["count"] == 14 and seen["accuracy"] > 0.8 and seen["methods"] == {"approximate": 1}
    attention = seen["metrics"].pop("attention")["by_module"]["select"]
    assert attention["precision"] > 0.5 and attention["recall"] > 0.5
    assert json.loads(command(*asking, "features.h5").out) == seen


def test_run_gives_pythons_answer_and_a_page_with_the_maps(made, command):
    folder, modules = made
    shown = json.loads(
        command("run", PROGRAM, "--image", IMAGE, "--json", "--trace", "--html", "page.html").out
    )
    answer, (heat,) = modules.run(PROGRAM, IMAGE), modules.attention(PROGRAM, IMAGE).values()
    assert (shown["answer"], shown["probability"]) == (answer.answer, answer.probability)
    assert set(answer.distribution) == set(map(str, range(11))) and heat.shape == (20, 30)
    assert [step["code"] for step in shown["trace"]] == ["select(large)", "#1 | count"]
    assert (folder / "page.html").read_text().count("data:image/png") == 1


def test_what_they_cannot_answer_is_refused(made, command):
    _, modules = made
    assert modules.run(PROGRAM, np.zeros((320, 480, 3), np.uint8)).status == "out_of_domain"
    assert "no objects to answer with" in command("run", "select(large)", "--image", IMAGE, status=2).err
    assert (
        "--semantics has no use"
        in command("run", PROGRAM, "--image", IMAGE, "--semantics=crisp", status=2).err
    )
    faults = {
        str(modules.fault(symvqa.parse(f"count(select({name}))")))[:19]
        for name in modules.domain.outcomes[:-1]
    }
    assert faults == {"None", "training never used"}
    with pytest.raises(symvqa.InputError, match=r"\(20, 30, 192\)"):
        modules.answers([PROGRAM], np.zeros((14, 14, 1024)))


@pytest.mark.long
def test_reinforce_moves_the_parser_and_the_modules(made):
    (folder, _), parser = made, symvqa.load_parser()
    # A parser that is sure draws one program every time, and so has nothing to learn from.
    nnx.update(parser.network, jax.tree.map(lambda array: 0.7 * array, nnx.state(parser.network, nnx.Param)))
    parser.save(folder / "parser")
    lines = 'start = "run"', 'parser = "parser"', "steps = 4", "questions = 4", "optimizer.weight_decay = 0"
    assert trained(folder, "both", *lines, FEATURES)["train"]["reward"] > 0
    for before, after in (("parser", "both/parser"), ("run", "both")):
        old, new = (
            safetensors.numpy.load_file(folder / name / "weights.safetensors") for name in (before, after)
        )
        assert any((old[name] != new[name]).any() for name in old if name.endswith("kernel"))
    assert symvqa.load_modules(folder / "both").run(PROGRAM, folder / IMAGE).status == "ok"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['network.modules = "iep"', "objectives.attention = 1", FEATURES], "no attention maps"),
        (["network.kernel = 1", FEATURES], "a relation needs"),
        (["objectives.steps = 1", FEATURES], "need `scenes` and `masks`"),
        (['parser = "parser"', FEATURES], "modules of `start`"),
        ([FEATURES.replace("features.h5", "scenes.json")], "or an HDF5 file"),
        (['backbone = "scenes.json"', PICTURES], "a ResNet's safetensors file"),
    ],
)
def test_a_bad_config_says_why(made, lines, message):
    with pytest.raises(symvqa.InputError, match=message):
        trained(made[0], "bad", "steps = 1", *lines)
    assert not (made[0] / "bad").exists()


def test_a_resnet_gives_its_third_stage_and_is_saved_whole(tmp_path):
    rng, weights = np.random.default_rng(0), {}

    def layer(convolution, norm, given, made, side):
        weights[f"{convolution}.weight"] = rng.normal(size=(made, given, side, side)).astype("f") / side**2
        weights.update(
            {
                f"{norm}.{part}": np.ones(made, "f")
                for part in ("weight", "bias", "running_mean", "running_var")
            }
        )

    layer("conv1", "bn1", 3, 2, 7)
    for stage in (1, 2, 3, 4):
        for number, sizes in enumerate([(stage + 1, 2, 1), (2, 2, 3), (2, stage + 2, 1)], 1):
            layer(f"layer{stage}.0.conv{number}", f"layer{stage}.0.bn{number}", *sizes)
        layer(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", stage + 1, stage + 2, 1)
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    backbone, image = (
        Backbone(tmp_path / "model.safetensors"),
        rng.integers(256, size=(32, 48, 3), dtype=np.uint8),
    )
    backbone.save(tmp_path)
    maps, _ = backbone(image)
    assert maps.shape == (14, 14, 5) and maps.std() > 0
    np.testing.assert_array_equal(Backbone(Path(tmp_path, "backbone.safetensors"))(image)[0], maps)


@pytest.mark.long
def test_ieps_modules_learn_from_a_file_of_features(made):
    folder, maps = made[0], np.random.default_rng(0).normal(size=(2, 5, 3, 4)).astype("f")
    with h5py.File(folder / "small.h5", "w") as file:
        file["features"] = maps
    lines = 'network = { modules = "iep", channels = 8 }', "steps = 60", "optimizer.learning_rate = 1e-2"
    trained(folder, "iep", *lines, FEATURES.replace("features.h5", "small.h5"))
    modules, asked = symvqa.load_modules(folder / "iep"), symvqa.read_questions(folder / "questions.json")
    answers = modules.answers(asked.programs[:6], np.moveaxis(maps[0], 0, -1))
    assert [got.answer for got in answers] == list(map(str, asked.answers[:6]))
    with pytest.raises(symvqa.InputError, match="read features and not images"):
        modules.run(PROGRAM, folder / IMAGE)
