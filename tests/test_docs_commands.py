"""The manual's commands run as they are written, beside small files of the names that they use."""

import re
import shutil
from pathlib import Path

import pytest

from symvqa.synthetic import generate
from tests.manual import PAGES, ROOT, blocks

# These compile or load a model for half a minute each, as other tests do. Only their options are read.
COSTLY = re.compile(r"symvqa (train|repl) |--(perception|modules) run|photo\.jpg|toys\.png|testdev")


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [re.sub(r"--scenes \d\d+", "--scenes 2", line) for line in lines if line.startswith("symvqa ")]


def lay_out_data_sets(data):
    shutil.copy(data / "gqa/native/questions.json", "val_balanced_questions.json")
    shutil.copy(data / "gqa/native/sceneGraphs.json", "val_sceneGraphs.json")
    shutil.copytree(data / "nlvr2", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    Path("scenes.json").write_text((ROOT / "examples/pair.json").read_text().replace("dev-1-0", "dev-788-3"))


# The examples' tests run the commands of detector.md.
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != "detector.md"])
def test_a_pages_commands_succeed(page, shell, monkeypatch, request):
    if page == "datasets.md":
        lay_out_data_sets(request.getfixturevalue("data"))
    if page == "images.md":
        generate(".", 1, images=True)
    for line in commands(page):
        with monkeypatch.context() as patch:
            if COSTLY.search(line):
                patch.setattr(f"symvqa.cli.{line.split()[1]}.main", lambda arguments: print(arguments) or 0)
            assert shell(line)
