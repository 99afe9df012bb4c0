import io
import json
import os
import sys
from pathlib import Path

import pytest

from symvqa.cli.main import main
from symvqa.datasets.writing import write_text

SCENE = ["--scenes", str(Path(__file__).parents[2] / "examples/scene.json")]
PROGRAMS = [
    "count(scene)",
    "exist(scene)",
    "select(red)",
    "leftmost(scene) | query(color)",
    'which("Some Balls": exist(select(sphere)), few: not exist(scene))',
    "query(unique(scene), size)",
]
EVAL = ["eval", "--questions", "questions.json", *SCENE]
COMMANDS = [[*EVAL, "--predictions"], [*EVAL, "--html"], ["run", "count(scene)", *SCENE, "--html"]]


@pytest.fixture(autouse=True)
def _questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [{"program_text": program, "answer": "yes"} for program in PROGRAMS]
    Path("questions.json").write_text(json.dumps({"questions": records}))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "content",
    [
        b"my notes\n",
        b"thesis",
        b"1\n2\n",
        b"\x89PNG\xff",
        b'[{"id": 1}]',
        b"<!doctype html><body>Mine</body>",
    ],
)
def test_an_unrelated_file_is_kept(command, content, capsys):
    Path("out").write_bytes(content)
    assert main([*command, "out"]) == 2 and "pass --overwrite" in capsys.readouterr().err
    assert Path("out").read_bytes() == content


@pytest.mark.parametrize("command", [COMMANDS[0], COMMANDS[2]])
def test_an_output_replaces_its_like_or_what_it_is_told_to_and_keeps_the_mode(command):
    (out := Path("out")).write_text("my notes\n")
    out.chmod(0o640)
    assert main([*command, "out", "--overwrite"]) == 0
    first, written = out.read_text(), out.stat().st_ino
    assert "notes\n" not in first
    assert main([*command, "out"]) == 0
    assert (out.read_text(), out.stat().st_mode & 0o777) == (first, 0o640) and out.stat().st_ino != written


@pytest.mark.parametrize(
    "earlier",
    [
        "",
        "1\n2\n3\n\n5\n6\n",
        "no\r\nrubber\r\n",
        "dev-850-0-0,True\ndev-850-1-0,\n",
        '[\n{"questionId": "1", "prediction": "dog"},\n{"questionId": "2", "prediction": ""}\n]\n',
    ],
)
def test_predictions_of_any_format_are_replaced(earlier):
    Path("out").write_bytes(earlier.encode())
    assert main([*EVAL, "--predictions", "out"]) == 0
    assert Path("out").read_text().splitlines()[1] == "yes"


def test_the_repl_replaces_only_its_like(monkeypatch, capsys):
    Path("notes").write_text("my notes\n")
    lines = "let a = scene\n:save kept\ncount(a)\n:save kept\n:save kept\n:save notes\n:html notes\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    main(["repl", *SCENE])
    assert capsys.readouterr().err.count("would replace this file") == 2
    assert Path("notes").read_text() == "my notes\n" and "count" in Path("kept").read_text()


def test_eval_draws_no_bar_in_a_log(monkeypatch, capsys):
    from tqdm import tqdm

    start = tqdm.__init__
    monkeypatch.setattr(tqdm, "__init__", lambda bar, **options: start(bar, **options | {"delay": 0}))
    assert main(EVAL) == 0 and "\r" not in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="only root may choose any owner")
def test_a_replaced_file_keeps_its_owner_and_group():
    (out := Path("out")).touch(0o640)
    os.chown(out, 1234, 5678)
    write_text(out, "new")
    assert (out.stat().st_uid, out.stat().st_gid, out.stat().st_mode & 0o777) == (1234, 5678, 0o640)
