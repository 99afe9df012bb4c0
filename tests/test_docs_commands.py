"""The manual's commands run as they are written, beside small files of the names that they use."""

import json
import re
import shutil
from pathlib import Path

import pytest

from symvqa.synthetic import generate
from tests.manual import PAGES, ROOT, blocks

# These compile or load a model for half a minute each, as other tests do. Only their options are read.
COSTLY = re.compile(
    r"symvqa train |--perception run|--modules|--picture|photo\.jpg|--images? \S+ --domain gqa"
)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [re.sub(r"--scenes \d\d+", "--scenes 2", line) for line in lines if line.startswith("symvqa ")]


@pytest.fixture(scope="module")
def clevr(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clevr")
    generate(folder, 1, images=True)
    for name in ("image.png", "picture.png", "CLEVR_val_000001.png"):
        shutil.copy(folder / "images/CLEVR_train_000000.png", folder / name)
    return folder


def lay_out(page, clevr, data):
    shutil.copytree(clevr, ".", dirs_exist_ok=True)
    questions, graphs = (
        json.loads((data / "gqa/native" / name).read_text())
        for name in ("questions.json", "sceneGraphs.json")
    )
    made = {
        "val_balanced_questions.json": questions,
        "testdev_balanced_questions.json": questions,
        "val_sceneGraphs.json": graphs,
        "submission.json": [{"questionId": question, "prediction": "yes"} for question in questions],
        "choices.json": {question: {"valid": ["yes"], "plausible": ["yes"]} for question in questions},
    }
    for name, content in made.items():
        Path(name).write_text(json.dumps(content))
    if page == "superclevr.md":
        shutil.copy(data / "superclevr/scenes.json", ".")
        asked = json.loads((data / "superclevr/questions.json").read_text())["questions"]
        Path("questions.json").write_text(json.dumps({"questions": asked[:5]}))
    if page == "nlvr2.md":
        shutil.copytree(data / "nlvr2", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
        Path("scenes.json").write_text(
            (ROOT / "examples/pair.json").read_text().replace("dev-1-0", "dev-788-3")
        )


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != "tutorial.md"])
def test_a_pages_commands_succeed(page, clevr, data, shell, monkeypatch):
    lay_out(page, clevr, data)
    for line in commands(page):
        with monkeypatch.context() as patch:
            if COSTLY.search(line):
                patch.setattr(f"symvqa.cli.{line.split()[1]}.main", lambda arguments: print(arguments) or 0)
            # What a page asks about may not be in the stand-in for its picture or graph.
            assert shell(line, (0, 1) if page in ("asking.md", "explaining.md", "gqa.md") else (0,))
