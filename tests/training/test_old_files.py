"""What earlier versions saved keeps opening. A folder of `fixtures` is written once, and never again."""

import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import symvqa
from symvqa.datasets.inputs.images import read_picture
from symvqa.datasets.inputs.located import TrueFacts
from symvqa.datasets.scene_files import SceneFile
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.models.reasoner.network import Reasoner, gathered
from symvqa.models.reasoner.weights import step_tokens
from symvqa.synthetic import generate
from tests.training.toy import OLD, lines


def perception():
    network = PerceptionNetwork.load(OLD / "perception")
    picture = read_picture(OLD / "data/images/CLEVR_train_000000.png", network.architecture.size)
    return nnx.jit(lambda model, images: model(images).logits._asdict())(network, picture.pixels[None])


def reasoner():
    @nnx.jit
    def outputs(model, inputs, tokens):
        scenes = model.scenes(model.describe(inputs), np.ones((1, 8), bool), 2)
        count = model.count(jnp.array([[0.9, 0.1, 0.6, 0]]), inputs.boxes)
        return {
            "concepts": scenes.concepts[0, :3],
            "relations": scenes.relations[0, :, 0, 1],
            "weights": model.weights(tokens),
            "count": count,
        }

    things = TrueFacts(SceneFile(OLD / "data/scenes.json", "clevr")).read(0)
    program = symvqa.parse("select(red) | unique | relate(left) | filter(cube) | count")
    return outputs(Reasoner.load(OLD / "reasoner"), gathered([things], 4), step_tokens([program], 5))


def scenes():
    found = symvqa.read_scenes(OLD / "saved_scenes.json")
    return {name: getattr(found, name) for name in ("existence", "concepts", "relations")}


@pytest.mark.parametrize("outputs", [perception, reasoner, scenes])
def test_it_gives_the_recorded_outputs(outputs):
    recorded, found = json.loads((OLD / "outputs.json").read_text())[outputs.__name__], outputs()
    for name, values in recorded.items():
        np.testing.assert_allclose(found[name], values, atol=2e-3, rtol=2e-3, err_msg=name)


def test_the_parser_gives_the_recorded_programs():
    recorded = json.loads((OLD / "outputs.json").read_text())["parser"]
    readings = symvqa.load_parser(OLD / "parser").parse(list(recorded))
    assert [str(reading.candidates[0].program) for reading in readings] == [
        str(symvqa.parse(text)) for text in recorded.values()
    ]


def test_the_run_resumes_on_four_devices_to_the_loss_that_one_gave(tmp_path, train):
    shutil.copytree(OLD, tmp_path / "moved")
    assert train(tmp_path / "moved/parser", devices=4, task=None)() == 0
    assert "using 4 of 4 cpu devices" in (tmp_path / "moved/parser.log").read_text()
    last = lines(tmp_path / "moved/parser")[-1]
    assert (last["step"], last["train"]["loss"]) == (300, pytest.approx(0.0834083, rel=1e-3))


def test_the_data_set_is_known_as_one_that_may_be_replaced(tmp_path):
    shutil.copytree(OLD / "data", tmp_path / "data")
    assert generate(tmp_path / "data", 1, overwrite=True).scenes == 1
    assert not (tmp_path / "data/images").exists()
