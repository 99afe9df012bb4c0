import argparse
import json
import signal
import subprocess
import sys
from dataclasses import fields
from typing import get_args

import pytest
from PIL import Image

from symvqa.cli import generate as command
from symvqa.language.errors import InputError
from symvqa.synthetic import QuestionOptions, SceneOptions, dataset


@pytest.fixture
def parser():
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return parser


@pytest.fixture
def run(parser, tmp_path):
    def run(*words):
        assert command.main(parser.parse_args(["--out", str(tmp_path), "--scenes", "2", *words])) == 0
        return json.loads((tmp_path / "scenes.json").read_text())["info"]

    return run


def test_the_summary_is_on_stdout_and_progress_only_on_a_terminal(run, tmp_path, capsys, monkeypatch):
    run()
    shown = capsys.readouterr()
    assert shown.out == f"Wrote 2 scenes, 20 questions to {tmp_path}\n"
    assert not shown.err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run("--overwrite")
    assert "2/2" in capsys.readouterr().err


def test_json_and_images(run, tmp_path, capsys):
    run("--json", "--images", "--image-size", "128", "128", "--split", "val")
    summary = json.loads(capsys.readouterr().out)
    assert summary == {"out": str(tmp_path), "scenes": 2, "questions": 20, "images": 2}
    with Image.open(tmp_path / "images/CLEVR_val_000001.png") as image:
        assert image.size == (128, 128)


def test_overwrite_is_needed_the_second_time(run):
    run()
    with pytest.raises(InputError, match="--overwrite"):
        run("--seed", "5")
    assert run("--seed", "5", "--overwrite")["seed"] == 5


@pytest.mark.parametrize(
    ("flag", "field", "value"),
    [
        ("--min-objects", "min_objects", 6),
        ("--max-objects", "max_objects", 6),
        ("--complexity", "complexity", "hard"),
        ("--distribution", "distribution", "tail"),
        ("--composition", "composition", "co-2"),
        ("--cogent", "cogent", "B"),
        ("--crowding", "crowding", 0.5),
        ("--min-visible-pixels", "min_visible_pixels", 0),
        ("--questions-per-scene", "per_scene", 0),
        ("--redundancy", "redundancy", "rd-"),
        ("--length", "length", "long"),
        ("--language", "language", "full"),
    ],
)
def test_each_option_reaches_the_generator(run, flag, field, value):
    info = run(flag, str(value))
    assert (info["scene_options"] | info["question_options"])[field] == value


def test_templates(run, data):
    folder = str(data / "clevr/templates")
    assert run("--templates", folder)["question_options"]["templates"] == folder


def test_help_gives_every_option_with_its_choices_and_default(parser):
    actions = {action.dest: action for action in parser._actions}
    for field in (*fields(SceneOptions), *fields(QuestionOptions)):
        action = actions[field.name]
        if field.default is not None:
            assert f"default: {field.default}" in action.help
        if isinstance(field.default, str):
            assert f"{{{','.join(get_args(field.type))}}}" in parser.format_help()


def test_help_loads_nothing_heavy():
    code = "import sys, symvqa.cli.generate; assert not {'jax', 'numpy', 'lark', 'tqdm'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--max-objects", "50"], "50 objects do not fit"),
        (["--scenes", "-1"], "1 or more"),
        (["--redundancy", "lots"], "unknown redundancy"),
        (["--cogent", "A", "--distribution", "long"], "choose one"),
        (["--image-size", "96", "64"], "add --images"),
        (["--templates", "no-such-folder"], "no-such-folder"),
        (["--out", ""], "--out is empty"),
    ],
)
def test_bad_input_names_the_cause_and_writes_nothing(run, tmp_path, words, message):
    with pytest.raises(InputError, match=message):
        run(*words)
    assert not list(tmp_path.iterdir())


def test_too_few_questions_are_reported(run, monkeypatch, capsys):
    monkeypatch.setattr(dataset.QuestionGenerator, "__call__", lambda *_: [{"question": "?"}])
    run()
    assert "only 2 of the 20 questions" in capsys.readouterr().err


def test_termination_leaves_no_partial_files(run, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "sample_scene", lambda *_: signal.raise_signal(signal.SIGTERM))
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        run()
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) == before
