"""The metrics as functions of other systems' predictions, against figures worked by hand."""

import json

import jax.numpy as jnp
import numpy as np
import pytest

import symvqa
from symvqa import evaluation as ev
from symvqa.evaluation import ModuleOutput

A, B, C = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]


def test_faithfulness_pools_within_an_example_and_averages_over_examples():
    first = [
        ModuleOutput("find", [A, [0, 0, 10, 9], B, C], [0.9, 0.6, 0.7, 0.5], [A, C]),
        ModuleOutput("filter", [A], [0.1], []),
    ]
    # An overlap of exactly one half is not enough.
    second = [ModuleOutput("find", [[0, 0, 10, 5]], [1.0], [A])]
    scores = ev.faithfulness([first, second])
    assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx([1 / 3, 1 / 4, 2 / 7])
    assert scores["by_module"]["filter"] == {"count": 1, "precision": 1, "recall": 1, "f1": 1}


def test_attention_takes_boxes_or_maps_against_boxes_or_masks():
    scores = ev.attention([[ModuleOutput("a", [A, B], None, [A, C])], [ModuleOutput("b", [C], None, [C])]])
    assert (scores["precision"], scores["recall"], scores["by_module"]["a"]["recall"]) == (2 / 3, 2 / 3, 0.5)
    heat, masks = np.zeros((4, 6)), np.zeros((1, 40, 60), bool)
    heat[0, :2] = heat[3, 5] = masks[0, :10, 5:15] = 1
    points = ev.attention_centres(heat, (60, 40))
    assert points.tolist() == [[10, 5], [55, 35]]
    scores = ev.attention([[ModuleOutput("a", [*points, [-50, 5]], None, masks)]])
    assert (scores["precision"], scores["recall"]) == (1 / 3, 1)


def test_relative_degrade_gives_the_published_figure():
    published = [[96.76, 86.25, 79.81], [95.98, 95.76, 86.47], [96.37, 95.11, 95.36]]
    assert ev.relative_degrade(published) == pytest.approx(0.1288, abs=5e-5)
    rows = [ev.relative_degrade(row, trained_on=at) for at, row in enumerate(published)]
    assert np.mean(rows) == pytest.approx(ev.relative_degrade(published))
    tests = {"balanced": [80, 50], "head": [90, 60], "tail": [80, 60], "long": [85, 50], "opposite": [75, 55]}
    assert ev.distribution_degrade(**tests) == pytest.approx((20 / 80 - 5 / 50) / 2)


def test_set_iou_takes_masks_and_ids():
    masks = np.array([[True, True, False], [False, True, True]])
    assert ev.set_iou([masks[0], {"a", "b"}], [masks[1], ["a"]]) == pytest.approx((1 / 3 + 1 / 2) / 2)


@pytest.mark.parametrize(
    "result",
    [
        ev.set_iou([], []),
        ev.calibration_error([], []),
        ev.contrast_consistency([True], [None]),
        ev.faithfulness([[]]),
        ev.attention([[ModuleOutput("a", [], None, [A])]])["precision"],
        ev.entanglement(["cube"], ["cube"], ["red"], [("cube", "red")])["unseen"],
        ev.context_swap(["yes"], [[]])["changed"],
        ev.relations_dropped([], [], [])["dropped"],
        ev.ood_accuracy([True], ["head"])["tail"],
    ],
)
def test_a_metric_without_its_inputs_says_why(result):
    assert result.startswith("unavailable, because ")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ev.are_right(["a"], ["a", "b"]), "`predictions` has 1, `answers` has 2"),
        (lambda: ev.are_right({"7": "a"}, ["a"]), "must be a list"),
        (lambda: ev.calibration_error([90], [True]), "from 0 to 1"),
        (lambda: ev.faithfulness([[ModuleOutput("a", [A], [3.0], [A])]]), "one probability from 0 to 1"),
        (lambda: ev.faithfulness([[ModuleOutput("a", [[5, 5, 2, 2]], None, [A])]]), "x0 <= x1"),
        (lambda: ev.relative_degrade([[1, 2, 3]]), "square"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(symvqa.InputError, match=message):
        call()


def test_gqas_metrics(tmp_path):
    def record(answer, kind, group=None, entailed=(), detailed="", balanced=True):
        types, groups = {"structural": kind, "detailed": detailed}, {"global": group}
        known = {"entailed": entailed, "isBalanced": balanced, "types": types, "groups": groups}
        return {"imageId": "1", "answer": answer, **known}

    records = {
        "1": record("red", "query", "color", ["1", "4", "5", "absent"]),
        "2": record("red", "query", "color", ["1"]),
        "3": record("shape", "compare", detailed="twoCommon"),
        "4": record("yes", "verify", entailed=["1"]),
        "5": record("no", "verify", balanced=False),
    }
    (tmp_path / "q.json").write_text(json.dumps(records))
    questions = symvqa.read_questions(tmp_path / "q.json", "gqa")
    given = {1: "red", 2: "blue", 3: "color", 4: "yes", 5: "yes"}
    choices = dict.fromkeys("1234", {"valid": ["red", "blue", "yes"], "plausible": ["red"]})  # noqa: RUF024
    expected = {"accuracy": 0.5, "binary": 0.5, "open": 0.5, "validity": 1, "plausibility": 0.5}
    expected |= {"consistency": 0.75, "entailed_found": 0.75, "distribution": 0.005}
    assert ev.gqa_metrics(questions, given, choices) == pytest.approx(expected)
    listed = [{"questionId": str(name), "prediction": answer} for name, answer in given.items()]
    assert "choices file" in ev.gqa_metrics(questions, listed)["validity"]
    assert "lack 3 of the questions" in ev.gqa_metrics(questions, listed, {"1": choices["1"]})["validity"]


def test_the_split_keeps_only_the_most_uneven_groups():
    counts = {"a": "xxxxxxxxxy", "b": "xxxyy", "c": "xy", "d": "x", "e": "xxy"}
    groups, answers = zip(
        *((group, answer) for group, answers in counts.items() for answer in answers), strict=True
    )
    assert ev.ood_split(groups, answers) == ["head"] * 9 + ["tail"] + [None] * 11
    assert ev.ood_split(["a", "b"], ["x", "y"]) == [None, None]


def test_the_split_is_that_of_gqa_oods_files(data):
    files = {
        part: json.loads((data / f"gqa/ood_testdev_{part}.json").read_text()) for part in ("head", "tail")
    }
    rows = [
        (part, question["groups"]["local"], question["answer"])
        for part in files
        for question in files[part].values()
    ]
    parts, groups, answers = zip(*rows, strict=True)
    assert ev.ood_split(groups, answers, all_groups=True) == list(parts)


def test_the_gold_boxes_are_read_as_their_authors_read_them(data):
    gold = ev.read_gold_boxes(data / "nlvr2/nlvr2_dev_box_annotations.csv")
    assert (len(gold), "dev-462-0-1" in gold) == (160, False)
    tray = next(box for box in gold["dev-788-3-0"] if box[:2] == (16, 0))
    assert (tray.module, *tray.boxes) == ("find", pytest.approx((0.025, 0.08, 0.973, 1)))
    # One count was left empty, and the other was given a box.
    assert [box.number for box in gold["dev-555-1-1"] if box.module == "count"] == [1, 0]


def test_a_damaged_gold_box_is_named(tmp_path):
    (tmp_path / "g.csv").write_text("identifier,module_identifier,module,annotation\na,q1-m2-0,find[x],3\n")
    with pytest.raises(symvqa.InputError, match=r"g\.csv: line 2: annotation: expected a list of boxes"):
        ev.read_gold_boxes(tmp_path / "g.csv")


def test_arrays_of_any_library_and_empty_cells_are_read():
    assert ev.are_right([jnp.array(2.0), jnp.array([0, 1]), np.nan], [2, ["1", "0"], np.nan]).tolist() == [
        1,
        1,
        0,
    ]
    assert ev.contrast_consistency(jnp.array([1, 0, 1, 0]), jnp.array([0, 1, np.nan, np.nan])) == 0.5
    assert ev.ood_accuracy([1, 0], ["Head", "TAIL"])["all"] == 0.5
    assert ev.attention([[ev.ModuleOutput("find", [[1, 1]], None, np.full((1, 4, 4), 0.1))]])["recall"] == 0


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (ev.contrast_consistency, (["no", "no"], [0, 0]), "as `are_right` gives"),
        (ev.contrast_consistency, ([1, 0], [[0, 1], [1]]), "the name of each question's set"),
        (ev.calibration_error, ([0.9, 0.9], [2, 5]), "as `are_right` gives"),
        (ev.calibration_error, ([[0.9, 0.1]], [1]), "one number from 0 to 1"),
        (ev.ood_accuracy, ([1], ["middle"]), '"head", "tail" or None'),
        (ev.set_iou, ([[0.9, 0.1]], [[0]]), "p > 0.5"),
        (ev.are_right, (iter([1]), [1]), "must be a list or an array"),
        (ev.entanglement, (["cube"], ["cube"], ["red"], {"cube": ["red"]}), "`seen` is pairs"),
        (ev.faithfulness, ([ev.ModuleOutput("find", [], None, [])],), "each a list of `ModuleOutput`s"),
        (ev.relative_degrade, ([[1, 2], [3]],), "of one length"),
        (ev.gqa_metrics, ({"1": {"answer": "yes"}}, {"1": "yes"}), "read_questions"),
    ],
)
def test_an_argument_of_the_wrong_kind_gives_no_number(metric, arguments, message):
    with pytest.raises(symvqa.InputError, match=message):
        metric(*arguments)
