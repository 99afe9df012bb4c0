"""`symvqa eval`'s metrics, its page and its care for files. The scenes all have one compiled shape."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import symvqa
from symvqa.cli.main import main
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.evaluation.diagnostics.truth import find_faults
from symvqa.evaluation.system import System
from symvqa.evaluation.true_scenes import TrueScenes
from symvqa.inference.joint import Candidate, Reading

HOSTILE = "<script>alert(1)</script> {{ 7 * 7 }}"
QUESTIONS = [
    {"program_text": "the(red) | query(shape)", "answer": "cube", "question": HOSTILE},
    {"program_text": "the(blue) | relate(left) | count", "answer": 1, "question": "How many?"},
    {"program_text": "select(cube)", "answer": [0, 2], "question": "The cubes."},
    {"program_text": "count(select(green))", "answer": 7, "question": "Mislabelled?"},
]


def thing(color, shape, x):
    return {"color": color, "shape": shape, "size": "small", "material": "metal", "box": [x, 0, x + 10, 10]}


def write(name, content):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


@pytest.fixture
def call(capsys, monkeypatch, tmp_path):
    """Runs `eval` in a folder where `seen.json` takes the red cube of `true.json` for a sphere."""
    monkeypatch.setattr("symvqa.explain.report._FEW_OBJECTS", 0)
    monkeypatch.chdir(tmp_path)
    others = [thing("blue", "sphere", 20), thing("green", "cube", 40)]
    for name, shape in (("true.json", "cube"), ("seen.json", {"sphere": 0.8, "cube": 0.2})):
        objects = [thing("red", shape, 0), *others]
        write(name, {"objects": objects, "relationships": {"left": [[], [0], [0, 1]]}})
    write("training.json", {"objects": others})
    write("q.json", {"questions": QUESTIONS})

    def call(line, questions="q.json"):
        status = main(["eval", "--questions", *map(str, np.ravel(questions)), *line.split()])
        out, err = capsys.readouterr()
        return (json.loads(out) if "--json" in line else out) if status == 0 else (status, out, err)

    return call


def test_the_cheap_metrics_come_by_default(call):
    metrics = call("--scenes seen.json --json")["metrics"]
    assert metrics == pytest.approx({"calibration_error": (0.8 + 0.8 + 1) / 4, "set_iou": 0.5})
    assert "calibration error       0.6500" in call("--scenes seen.json")


def test_true_scenes_give_the_diagnostics_and_the_page(call):
    out = call(
        "--scenes seen.json --true-scenes true.json --training-scenes training.json --json --html p/r.html"
    )
    metrics = out["metrics"]
    assert [mistake["fault"] for mistake in out["mistakes"]] == ["perception", "perception", "reasoning"]
    assert metrics["faithfulness"]["f1"] == pytest.approx((3 + 2 / 3) / 4)
    assert (metrics["attention"]["precision"], metrics["attention"]["recall"]) == (1, 7 / 8)
    assert metrics["entanglement"]["shape"] == {"seen": 1, "unseen": 0, "seen_count": 2, "unseen_count": 1}
    assert metrics["relations_dropped"] == {"accuracy": 1, "dropped": 0, "count": 1}
    assert metrics["context_swap"]["swaps"] > 0
    assert metrics["relative_degrade"].startswith("unavailable, because")
    page = Path("p/r.html").read_text()
    assert (page.count('class="sv-trace"'), page.count("<script>"), page.count("at fault</span>")) == (
        3,
        1,
        3,
    )
    assert page.index("Mislabelled?") < page.index("&lt;script&gt;alert(1)&lt;/script&gt; {{ 7 * 7 }}")
    assert "<circle" in page


def test_objects_without_boxes_are_paired_by_their_places(call):
    things = [
        thing(*words, 0) | {"box": None, "position": [x, 0]}
        for x, words in enumerate([("red", "cube"), ("blue", "sphere"), ("green", "cube")])
    ]
    write("true.json", {"objects": things})
    line, asked = "--scenes seen.json --true-scenes true.json --json", write("cubes.json", QUESTIONS[2:3])
    write("seen.json", {"objects": [things[2], things[1], things[0] | {"shape": "sphere"}]})
    scores = call(line, asked)["metrics"]["faithfulness"]
    assert (scores["precision"], scores["recall"]) == (1, 0.5)
    write("seen.json", {"objects": [*things[:2], things[2] | {"position": [2.1, 0]}]})
    assert "have no `box`" in call(line, asked)["metrics"]["faithfulness"]


def test_another_system_may_give_what_the_program_cannot(call, capsys):
    asked = write("odd.json", [{"program_text": "count(scene)", "answer": "many"}])
    main(["eval", "--questions", asked, "--from-predictions", write("p", "many")])
    out, err = capsys.readouterr()
    assert ("100.00%" in out, err) == (True, "")


def test_a_true_scene_that_lacks_an_attribute_blames_no_stage(call):
    write(
        "true.json", {"objects": [thing("red", None, 0), thing("blue", None, 20), thing("green", None, 40)]}
    )
    out = call("--scenes seen.json --true-scenes true.json --json")
    assert [mistake["fault"] for mistake in out["mistakes"]] == [None, None, "reasoning"]


def test_the_page_is_bounded(call, monkeypatch):
    monkeypatch.setattr("symvqa.explain.report.MOST_CHARACTERS", 100)
    call("--scenes seen.json --html r.html", write("many.json", QUESTIONS * 30))
    page = Path("r.html").read_text()
    assert ("20 of 90" in page, page.count("Its trace is left out"), "<article" in page) == (True, 20, False)


def test_a_swap_shows_reliance_on_doubtful_context(call):
    """Two objects that are probably not red make one red object likelier than none."""
    doubtful = thing({"blue": 0.6, "red": 0.4}, "cube", 0)
    scenes = [{"objects": [doubtful] * 2}, {"objects": [thing("green", "cube", 0)] * 8}]
    questions = [
        {"program_text": "exist(select(red))", "answer": "no", "image_index": at} for at in [0, 1] * 20
    ]
    out = call(f"--scenes {write('s.json', scenes)} --diagnostics --json", write("two.json", questions))
    # Only in the first scene can a swap matter, and 8 of the 10 objects that may come in are green.
    swap = out["metrics"]["context_swap"]
    assert (swap["changed"], swap["swaps"]) == (pytest.approx(0.4, abs=0.07), 160)
    assert out["metrics"]["faithfulness"] == "unavailable, because it needs --true-scenes"


def test_a_wrong_program_is_the_parsers_fault(call):
    def read(texts):
        meant = {question["question"]: question["program_text"] for question in QUESTIONS} | {
            "How many?": "count(scene)"
        }
        return [Reading([Candidate(symvqa.parse(meant[text]), 1.0)]) for text in texts]

    seen = SceneFile("seen.json", "clevr")
    report = evaluate([symvqa.read_questions("q.json")], seen, read=read)
    faults = find_faults(
        System(seen, read=read), TrueScenes(SceneFile("true.json", "clevr"), seen), report, report.marks
    )
    assert faults.tolist() == ["perception", "parsing", "perception", "reasoning"]


def test_an_images_objects_get_their_true_indices(call):
    boxes = [thing("green", "cube", 41), thing("gray", "cube", 70), thing("red", "cube", 1)]
    seen = SceneFile({"objects": boxes}, "clevr")
    seen.numbered, files = False, [symvqa.read_questions(write("refer.json", QUESTIONS[2:3]))]
    assert evaluate(files, seen).skipped == {"object indices for an answer": 1}
    truth = TrueScenes(SceneFile("true.json", "clevr"), seen)
    assert evaluate(files, seen, renumber=truth.numbers).predictions == [[-2, 0, 2]]


def test_gold_boxes_follow_from_an_official_scene_at_any_image_size(data, tmp_path):
    record = json.loads((data / "clevr/val/scenes.json").read_text())["scenes"][1]
    Image.new("RGB", (960, 640)).save(tmp_path / "large.png")
    true = SceneFile([record], "clevr")
    true.paths = [tmp_path / "large.png"]
    boxes = TrueScenes(true, true).gold(0)
    points = 2 * np.array([entity["pixel_coords"][:2] for entity in record["objects"]])
    assert np.median(abs((boxes[:, :2] + boxes[:, 2:]) / 2 - points)) < 3


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffCube\r\n\r\n[0, 2]\r\n6\r\n\r\n",
        "id;answer\n0;cube\n2;[0, 2]\n3;6\n",
        'Prediction,note,question_id\ncube,,0\n,,1\n"[0, 2]",,2\n6,,3\n',
        {"0": "cube", "2": [2, 0], "3": 6},
        ["cube", None, [0, 2], 6],
        [{"questionId": at, "prediction": each} for at, each in enumerate(["cube", None, [0, 2], "6"])],
    ],
)
def test_another_systems_predictions_need_no_scenes(call, content):
    write("sets.json", [[0, 2], [2, 3], [0, 99]])
    out = call(f"--from-predictions {write('p', content)} --contrast-sets sets.json --json")
    assert (out["count"], out["accuracy"], out["failures"]) == (4, 0.5, {"no_prediction": 1})
    assert out["metrics"]["contrast_consistency"] == {"consistency": 0.5, "sets": 2, "incomplete_sets": 1}
    assert out["metrics"]["calibration_error"].startswith("unavailable")


def test_lines_follow_the_question_index_and_files_give_relative_degrade(call):
    records = [{"question_index": at, "answer": str(at)} for at in (2, 0, 1)]
    files = [write("a.json", records), write("b.json", records)]
    out = call(f"--from-predictions {write('p', chr(10).join('012019'))} --trained-on a.json --json", files)
    assert out["metrics"]["relative_degrade"] == pytest.approx(1 / 3)
    assert "several questions have the index" in call(f"--from-predictions {write('p', {'0': 0})}", files)[2]


def test_gqa_oods_files_are_the_split(call, data):
    files = [data / f"gqa/ood_testdev_{part}.json" for part in ("head", "tail")]
    head = json.loads(files[0].read_text())
    write(
        "p",
        [
            {"questionId": name, "prediction": question["answer"], "confidence": 1}
            for name, question in head.items()
        ],
    )
    metrics = call("--from-predictions p --json", files)["metrics"]
    assert [metrics["gqa_ood"][key] for key in ("head", "tail", "tail_count")] == [1, 0, 1063]
    assert (metrics["gqa"]["accuracy"], metrics["calibration_error"]) == (1733 / 2796, 0)


def test_nlvr2s_gold_boxes(call):
    line = {
        "identifier": "dev-1-0-0",
        "sentence": "A dog.",
        "label": "True",
        "annotation": "exist\n.find[dog]",
    }
    dogs = [{"phrases": ["dog"], "box": box} for box in ([0, 0, 50, 50], [50, 50, 100, 100])]
    images = [{"objects": objects, "width": 100, "height": 100} for objects in (dogs, dogs[:1])]
    write("s.json", {"scenes": [{"identifier": "dev-1-0", "images": images}]})
    box = '"[{""left"":0,""top"":0,""width"":0.5,""height"":0.5}]"'
    rows = f"dev-1-0-0,q0-m1-0,find[dog],{box}\ndev-1-0-0,q0-m1-1,find[dog],\n"
    write("gold.csv", "identifier,module_identifier,module,annotation\n" + rows)
    metrics = call("--domain nlvr2 --scenes s.json --gold-boxes gold.csv --json", write("dev.json", line))[
        "metrics"
    ]
    assert (metrics["faithfulness"]["precision"], metrics["faithfulness"]["recall"]) == (1 / 3, 1)
    assert metrics["contrast_consistency"]["consistency"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--scenes seen.json --html q.json", "--html would overwrite an input"),
        ("--scenes seen.json --true-scenes true.json --predictions true.json", "would overwrite an input"),
        ("--scenes seen.json --html a --predictions ./a", "need a file each"),
        ("--scenes absent.json --html q.json/r.html", "--html cannot write in"),
        ("--scenes seen.json --html .", "this is a folder"),
        ("--scenes seen.json --trained-on q.json", "two or more files"),
        ("--from-predictions short --from-text", "--from-text has no use"),
        ("--from-predictions short", "it has 1 answers for 4 questions"),
        ("--from-predictions strange", "none of its ids is a question's"),
        ("--from-predictions unnamed", "expected a `questionId` and a `prediction`"),
    ],
)
def test_bad_input_changes_no_file(call, line, message):
    write("short", "cube\n")
    write("strange", "a,cube\nb,1\nc,2\nd,3\n")
    write("unnamed", [{"questionId": 0, "guess": "cube"}])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = call(line)
    assert (status, out, message in err) == (2, "", True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interruption_leaves_the_old_page(call, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("symvqa.explain.report.trace", interrupt)
    assert call(f"--scenes seen.json --html {write('r.html', 'old')} --overwrite")[0] == 130
    assert [path.read_text() for path in Path().glob("*r.html*")] == ["old"]
