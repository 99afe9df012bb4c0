"""Whole runs. Each compiles for about half a minute, so each tries several options at once."""

import json

import h5py
import msgspec
import numpy as np
import pytest
import safetensors.numpy

import symvqa
from benchmarks.shipped.train import write_config
from symvqa.datasets.inputs.located import TrueFacts
from symvqa.datasets.scene_files import SceneFile
from symvqa.models.reasoner import answering
from symvqa.models.reasoner.network import Reasoner
from symvqa.synthetic import QuestionOptions, generate
from symvqa.training import train
from symvqa.training.config import make_task, read_config
from symvqa.training.loop import fit

ORACLE = """
model = "reasoner"
steps = 150
batch = 16
questions = 4
checkpoint_every = 150
optimizer = { learning_rate = 0.01 }
objectives = { steps = 1, attention = 0.001 }
network = { semantics = "minmax", count = "sum", features = 32, embedding = 16 }
data = [{ questions = "questions.json", scenes = "scenes.json", held_out = 16 }]
"""


@pytest.mark.long
def test_true_scenes_teach_a_reasoner_that_perceived_ones_then_start_from(tmp_path):
    generate(tmp_path, 200, question_options=QuestionOptions(per_scene=4, length="short"))
    (tmp_path / "oracle.toml").write_text(ORACLE)
    last = train(tmp_path / "oracle.toml", tmp_path / "oracle")
    assert {"answers", "steps", "attention"} < last["train"].keys()
    assert last["validation"]["attribute_accuracy"] > 0.95 and last["validation"]["answer_accuracy"] > 0.8

    scenes = json.loads((tmp_path / "scenes.json").read_text())["scenes"]
    for scene in scenes:
        scene["objects"] = [
            entity | {"confidence": 0.95, "box": entity.pop("pixel_coords")[:2] * 2}
            for entity in scene["objects"]
        ]
    (tmp_path / "seen.json").write_text(json.dumps(scenes))
    text = ORACLE.replace("scenes.json", "seen.json").replace("network =", 'start = "oracle"\n#')
    (tmp_path / "seen.toml").write_text(text)
    task = make_task(read_config(tmp_path / "seen.toml"))
    assert task.validate(task.model)["answer_accuracy"] > 0.7
    things, objects = TrueFacts(SceneFile(scenes, "clevr")).read(199), scenes[199]["objects"]
    [found] = answering.answer(task.model, ["select(large)"], things)
    assert found.answer == [at for at, entity in enumerate(objects) if entity["size"] == "large"]


@pytest.mark.long
def test_the_gqa_recipe_runs_on_a_miniature(data, tmp_path, monkeypatch):
    folder, rng = tmp_path / "gqa/release", np.random.default_rng(0)
    (folder / "objects").mkdir(parents=True)
    questions = json.loads((data / "gqa/converted/questions.json").read_text())
    images = sorted({question["imageId"] for question in questions.values()})[:4]
    for split in ("train", "val"):
        (folder / f"{split}_balanced_questions.json").write_text(json.dumps(questions))
    index = {name: {"objectsNum": 3 + at % 2, "idx": at, "file": 0} for at, name in enumerate(images)}
    (folder / "objects/gqa_objects_info.json").write_text(json.dumps(index))
    with h5py.File(folder / "objects/gqa_objects_0.h5", "w") as file:
        file["features"] = rng.random((len(images), 100, 2048), np.float32)
        file["bboxes"] = np.sort(rng.uniform(0, 400, (len(images), 100, 2, 2)), 2).reshape(-1, 100, 4)
    (tmp_path / "glove").mkdir()
    (tmp_path / "glove/glove.6B.300d.txt").write_text("dog 0 3 0 4 0 0 0 0\n")
    changes = {"steps": 6, "batch": 4, "questions": 2, "log_every": 1}
    config = msgspec.structs.replace(read_config(write_config("cco-gqa", tmp_path, tmp_path)), **changes)
    # Even so small a batch is then worked on in parts, as one of GQA's size is.
    monkeypatch.setattr(answering, "_FLOATS", 80_000)
    task = make_task(config)
    dog = task.model.domain.outcomes.index("dog")
    assert task.model.concepts.vectors[dog][:4].tolist() == pytest.approx([0, 0.6, 0, 0.8])

    last = fit(task, config, tmp_path / "run")
    first = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    assert last["train"]["loss"] < first["train"]["loss"] and "answer_accuracy" in last["validation"]
    assert Reasoner.load(tmp_path / "run").weights.head.kernel[...].any()


def test_objects_and_their_truth_have_to_line_up(tmp_path):
    generate(tmp_path, 3)
    things = TrueFacts(SceneFile(tmp_path / "scenes.json", "clevr")).read(0)
    arrays = {"features": things.values[None, :-1], "boxes": things.boxes[None, :-1]}
    safetensors.numpy.save_file(
        {k: np.ascontiguousarray(v) for k, v in arrays.items()}, tmp_path / "a.safetensors"
    )
    (tmp_path / "a.toml").write_text(ORACLE.replace("held_out = 16", 'features = "a.safetensors"'))
    with pytest.raises(symvqa.InputError, match=r"scenes\[0\]: it has \d+ objects, but its features have"):
        train(tmp_path / "a.toml", tmp_path / "out")
