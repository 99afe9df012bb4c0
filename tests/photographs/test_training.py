import json
import shutil

import numpy as np
import pytest
from PIL import Image

import symvqa
from symvqa.cli.main import main
from symvqa.inference.semantics import MEANFIELD
from symvqa.training import train
from symvqa.training.config import read_config
from symvqa.training.photographs.data import Example, PhotoData
from symvqa.training.photographs.task import answered

PICTURES = np.random.default_rng(0).integers(0, 255, (4, 32, 32, 3), np.uint8)
CONFIG = """
model = "photographs"
domain = "birds.toml"
detector = '{tiny}'
steps = 40
batch = 4
word_spread = 10
optimizer = {{ learning_rate = 0.2 }}
data = [{{ questions = "questions.json", images = "images", held_out = 1 }}]
"""


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images").mkdir()
    for at, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / f"images/{at}.png")
    return tmp_path / "images"


@pytest.mark.long
def test_answers_alone_teach_the_shipped_model_a_users_words(tiny, tmp_path, images):
    (tmp_path / "birds.toml").write_text(
        '[attributes.kind]\nvalues = ["rook", "wren"]\n[attributes.plumage]\nvalues = ["summer", "winter"]'
    )
    program = "scene | pick | query(plumage)"
    before = symvqa.load_perception(tiny, tmp_path / "birds.toml").scene(PICTURES[3], program)
    answer = "summer" if symvqa.run(program, before).answer == "winter" else "winter"
    questions = [
        {"image_filename": f"{at}.png", "program_text": program, "answer": answer} for at in range(4)
    ]
    (tmp_path / "questions.json").write_text(json.dumps({"questions": questions}))
    (tmp_path / "run.toml").write_text(CONFIG.format(tiny=tiny))
    assert train(tmp_path / "run.toml", tmp_path / "run")["validation"] == {"accuracy": 1}
    shutil.copytree(tiny, tmp_path / "run", dirs_exist_ok=True)
    assert (
        symvqa.run(program, symvqa.load_perception(tmp_path / "run").scene(PICTURES[3], program)).answer
        == answer
    )


def test_an_optimizer_table_keeps_the_scorers_other_defaults(tmp_path, images):
    (tmp_path / "questions.json").touch()
    data = 'data = [{ questions = "questions.json", images = "images" }]'
    (tmp_path / "run.toml").write_text(f'model = "photographs"\noptimizer.warmup = 0.1\n{data}')
    optimizer = read_config(tmp_path / "run.toml").optimizer
    assert (optimizer.warmup, optimizer.learning_rate, optimizer.weight_decay) == (0.1, 0.02, 0)


def test_gqas_questions_choose_the_detector_of_photographs(tmp_path, images):
    record = {"imageId": "0", "semanticStr": "select: wombat->exist: ? [0]", "answer": "no"}
    (tmp_path / "questions.json").write_text(json.dumps({"1": record}))
    assert not main(["eval", f"--questions={tmp_path}/questions.json", f"--images={images}"])


def test_a_short_list_of_names_gives_the_answer_its_probability(tiny, images):
    detector, program = (
        symvqa.load_perception(tiny, "gqa"),
        symvqa.parse("select(animal) | pick | query(name)", "gqa"),
    )
    scene = detector.read(
        detector.look(PICTURES[0]), detector.request([program], detector.domain), well_posed=True
    )
    whole = symvqa.run(program, scene.reshape(()))
    batch = PhotoData([Example(images / "0.png", program, whole.answer, False)], detector, MEANFIELD).batch(
        np.arange(1)
    )
    short = answered(detector.model.scorer, batch)
    assert short.distribution[0, batch.answers[0]] == pytest.approx(whole.probability, abs=0.02)


def test_eval_takes_any_word_and_the_best_answer_to_gqas_questions(tiny, tmp_path, images):
    programs = [
        "select: wombat->query: hposition [0]",
        "select: cat->filter color: black [0]->filter color: white [1]->query: size [2]",
        "select: giraffe->relate: quokka,nudging,s [0]->exist: ? [1]",
    ]
    records = {at: {"imageId": "0", "semanticStr": text, "answer": "no"} for at, text in enumerate(programs)}
    (tmp_path / "questions.json").write_text(json.dumps(records))
    options = {
        "questions": tmp_path / "questions.json",
        "images": images,
        "perception": tiny,
        "domain": "gqa",
    }
    assert not main(
        ["eval", *(f"--{name}={value}" for name, value in options.items()), f"--predictions={tmp_path}/out"]
    )
    assert all(row["prediction"] for row in json.loads((tmp_path / "out").read_text()))
