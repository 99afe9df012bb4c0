import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from symvqa.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
SCENE = ["--scenes", str(EXAMPLES / "scene.json")]


@pytest.fixture
def call(capsys):
    """Gives the exit status, the output (parsed if it is JSON) and the errors."""

    def call(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in arguments and out else out, err

    return call


def write_questions(tmp_path, *records):
    (tmp_path / "questions.json").write_text(json.dumps({"questions": records}))
    return ["--questions", tmp_path / "questions.json"]


def test_run_gives_the_fixed_fields(call):
    status, out, _ = call("run", "COUNT(select(red))", *SCENE, "--json")
    assert (status, out["answer"], out["status"], out["program"]) == (0, "3", "ok", "select(red) | count")
    assert (out["probability"], out["validity"]) == pytest.approx((0.8, 1))
    assert out["distribution"] == pytest.approx({"3": 0.8, "2": 0.2})


def test_sets_and_objects_are_indices(call):
    out = call("run", "select(red)", *SCENE, "--json")[1]
    assert (out["answer"], [entity["id"] for entity in out["objects"]]) == ([0, 1, 5], ["a", "b", "f"])
    assert out["distribution"] == pytest.approx({"0": 1, "1": 0.8, "5": 1})
    assert call("run", "the(blue)", *SCENE, "--json")[1]["answer"] == 2


def test_a_failed_presupposition_names_the_step_and_its_objects(call):
    program = "the(blue) | relate(left) | filter(red or brown) | unique | query(size)"
    status, out, _ = call("run", program, *SCENE)
    assert status == 1
    assert "no answer: there is more than one red or brown thing left of the blue thing" in out
    assert "filter(red or brown) | unique`, whose likeliest objects are" in out
    assert 'object 0  id "a"' in out
    status, out, _ = call("run", "the(green) | same(size) | unique", *SCENE, "--json")
    assert (status, out["answer"], out["status"]) == (1, None, "no_referent")
    assert out["cause"]["step"] == "the(green)"


def test_a_trace_goes_after_the_answer_or_in_the_json(call):
    status, out, _ = call("run", "the(red) | query(size)", *SCENE, "--trace")
    assert status == 1
    assert out.index("no answer") < out.index("#2 *") < out.index("no value: there is more than one red")
    plain, traced = (
        call("run", "count(select(red))", *SCENE, "--json", *more)[1] for more in ([], ["--trace"])
    )
    assert [step["operation"] for step in traced.pop("trace")] == ["select", "count"]
    assert traced == plain


def test_html_never_overwrites_an_input(call, tmp_path):
    (tmp_path / "p.svq").write_text("scene")
    (tmp_path / "link.html").symlink_to(tmp_path / "p.svq")
    for out, message in ((tmp_path / "link.html", "would overwrite an input"), (tmp_path, "is a folder")):
        status, _, err = call("run", tmp_path / "p.svq", *SCENE, "--html", out)
        assert (status, message in err) == (2, True)
    assert call("run", "1", *SCENE, "--html", tmp_path / "new" / "one.html")[0] == 0
    assert "large red metal cube" in (tmp_path / "new" / "one.html").read_text("utf-8")


def test_control_characters_do_not_reach_the_terminal(call, tmp_path):
    scenes = json.loads((EXAMPLES / "scene.json").read_text())
    scenes["scenes"][0]["objects"][0]["id"] = "\x9b2J"
    (tmp_path / "s.json").write_text(json.dumps(scenes))
    out = call("run", "select(large)", "--scenes", tmp_path / "s.json", "--trace")[1]
    assert out.count('id "\\x9b2J"') == 2
    assert "\x1b" not in call("check", 'select("\x1b[2J")')[2]


def test_the_repl_reads_a_pipe_and_outlives_errors(call, tmp_path, monkeypatch):
    copied = shutil.copy(SCENE[1], tmp_path)
    lines = [
        "\ufefflet reds = select(red)", "select(rde)", ":scene 4", ":nope", f":save {copied}", "reds |",
        "  count", ":trace", ":objects", ":names", f":save {tmp_path / 'kept.svq'}", ":help", "quit", "scene",
    ]  # fmt: skip
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\r\n".join(lines).encode())))
    status, out, err = call("repl", "--scenes", copied)
    assert (status, err.count("error: "), out.count("(probability")) == (0, 4, 1)
    assert out.startswith("3  (probability 0.800") and out.rstrip().endswith("as Ctrl-D does")
    assert "#1 | count" in out and "0.950  object 4: small yellow" in out and "reds = select(red)" in out
    assert call("check", tmp_path / "kept.svq")[1].endswith("select(red) | count\n")


def test_programs_come_from_files_and_standard_input(call, tmp_path, monkeypatch):
    text = b"\xef\xbb\xbfselect(ball)\r\n | count\r\n"
    (tmp_path / "p.svq").write_bytes(text)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    assert (
        call("check", tmp_path / "p.svq")
        == call("check", "-")
        == (0, "# type: Number\n# meanfield: exact\nselect(sphere) | count\n", "")
    )


def test_a_users_own_domain_and_detections(call, tmp_path):
    (tmp_path / "pets.toml").write_text(
        "[attributes.kind]\nvalues = ['dog', 'other']\n"
        "[categories]\n18 = 'dog'\n1 = 'other'\n16 = 'other'\n34 = 'other'\n"
    )
    arguments = "--scenes", EXAMPLES / "detections.json", "--domain", tmp_path / "pets.toml", "--image-id", 7
    assert call("run", "count(select(dog))", *arguments, "--json")[1]["answer"] == "2"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "select(rde)"], "did you mean `red`"),
        (["check", "absent.svq"], "absent.svq: No such file"),
        (["check", "scene", "--domain", "clever"], "did you mean `clevr`"),
        (["run", "scene", *SCENE, "--index", "1"], "there is no scene 1"),
        (
            ["run", "scene", "--scenes", EXAMPLES / "programs" / "more_reds.svq"],
            "more_reds.svq: not valid JSON",
        ),
        (["eval", "--questions", EXAMPLES / "scene.json", *SCENE], "missing required field `questions`"),
    ],
)
def test_bad_input_is_one_message_and_status_2(call, arguments, message):
    status, out, err = call(*arguments)
    assert (status, out, err.count("error: ")) == (2, "", 1)
    assert message in err


def test_a_scene_that_lacks_what_the_program_needs(call, tmp_path):
    (tmp_path / "s.json").write_text(
        json.dumps({"scenes": [{"objects": [{"color": "red"}, {"color": "blue"}]}]})
    )
    status, _, err = call("run", "the(red) | relate(right) | filter(cube)", "--scenes", tmp_path / "s.json")
    assert status == 2
    assert "scenes[0]: the program needs `shape`, `left`" in err


def test_eval_scores_skips_and_writes_predictions_in_order(call, tmp_path):
    questions = write_questions(
        tmp_path,
        {"question_index": 2, "program_text": "count(select(ball))", "answer": 2},
        {"question_index": 0, "program_text": "the(ball) | query(color)", "answer": "red"},
        {"question_index": 1, "program_text": "count(scene)", "answer": "6", "image_index": 9},
        {
            "question_index": 4,
            "program_text": "query(the(small and cylinder and not red), color)",
            "answer": "Grey",
        },
        {"question_index": 3, "program_text": "exist(scene)"},
    )
    status, out, err = call("eval", *questions, *SCENE, "--predictions", tmp_path / "out.txt", "--json")
    assert (status, out["count"], out["accuracy"], out["skipped"]) == (0, 3, 2 / 3, 1)
    assert out["by_type"] == {
        "count": {"count": 1, "accuracy": 1},
        "query_attribute": {"count": 2, "accuracy": 0.5},
    }
    assert "warning: skipped 1 with no scene" in err
    assert (tmp_path / "out.txt").read_text() == "\n\n2\nyes\ngray\n"


def test_eval_warns_of_a_true_answer_of_the_wrong_type(call, tmp_path):
    records = [{"program_text": "count(scene)", "answer": answer} for answer in ("5", "banana")]
    status, out, err = call("eval", *write_questions(tmp_path, *records), *SCENE, "--json")
    assert (status, out["accuracy"]) == (0, 0)
    assert "questions[1]: answer: its program can never give it (1 such" in err


def test_a_program_may_start_with_a_minus(call):
    assert call("run", "-count(select(ball))", *SCENE, "--json")[1]["answer"] == "-2"


def test_eval_refuses_to_score_nothing_or_to_overwrite_its_input(call, tmp_path):
    questions = write_questions(tmp_path, {"question": "Is it?", "answer": "yes"})
    assert "nothing was scored: skipped 1 with no program" in call("eval", *questions, *SCENE)[2]
    assert "would overwrite an input" in call("eval", *questions, *SCENE, "--predictions", questions[1])[2]
    questions[1].write_text(questions[1].read_text()[:-9])
    assert "questions.json: not valid JSON, or cut off" in call("eval", *questions, *SCENE)[2]


def test_eval_takes_scenes_of_many_sizes(call, tmp_path):
    scenes = [{"objects": [{"color": "red"}] * size} for size in (12, 0, 3)]
    (tmp_path / "s.json").write_text(json.dumps({"scenes": scenes}))
    records = [
        {"image_index": k, "program_text": "count(select(red))", "answer": n}
        for k, n in enumerate((12, 0, 3))
    ]
    assert (
        call("eval", *write_questions(tmp_path, *records), "--scenes", tmp_path / "s.json", "--json")[1][
            "accuracy"
        ]
        == 1
    )


def test_the_process_fills_its_cache_and_check_loads_no_jax(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")

    def process(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "symvqa", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    assert " jax\n" not in process("check", "scene").stderr
    assert process("run", "count(select(ball))", *SCENE, "--semantics", "crisp").stdout.startswith("2 ")
    assert sys.platform != "linux" or any((tmp_path / "symvqa").iterdir())
