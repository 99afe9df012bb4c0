import importlib
import json
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

import symvqa

FOLDER = Path(__file__).parents[1] / "examples" / "text_nmn"


@pytest.fixture
def nmn(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return SimpleNamespace(**{path.stem: importlib.import_module(path.stem) for path in FOLDER.glob("*.py")})


@pytest.fixture
def sample(nmn):
    [pairs] = nmn.drop.read(nmn.main.SAMPLE)
    return {question.type: (nmn.scenes.Grounding(question), gold) for question, gold in pairs}


@pytest.fixture
def pretrained(nmn):
    try:
        nmn.encoder.encode("word")
    except OSError:
        pytest.skip("the text encoder could not be downloaded")


def test_each_of_the_17_programs_gives_its_answer_from_the_marked_spans(nmn, sample):
    assert sample.keys() == nmn.programs.PROGRAMS.keys() and len(sample) == 17
    for grounding, gold in sample.values():
        logits = nmn.scoring.word_overlap(grounding) + nmn.training.marks(grounding, gold)
        assert [[grounding.answer(logits)]] == gold.answers


def test_the_scenes_that_rules_make_of_drop_can_give_nearly_every_answer(nmn, data):
    scores = []
    for question, gold in (pair for pairs in nmn.drop.read(data / "drop/annotated.json") for pair in pairs):
        grounding = nmn.scenes.Grounding(question)
        logits = nmn.scoring.word_overlap(grounding) + nmn.training.marks(grounding, gold)
        scores.append(nmn.drop.f1(grounding.answer(logits), gold.answers))
    assert len(scores) == 215 and np.mean(scores) > 0.9


@pytest.mark.parametrize("kind", ["count_filterfind", "relocate_maxfind", "date_comparison"])
def test_the_posterior_less_the_prior_is_the_gradient(nmn, sample, kind):
    grounding, gold = sample[kind]
    right = nmn.training.is_right(grounding, gold)
    logits, direction = np.random.default_rng(0).normal(size=(2, len(grounding.facts)))
    below, above = (
        math.log(symvqa.posterior(right, grounding.scene(logits + step * direction), True).probability)
        for step in (-0.01, 0.01)
    )
    gradient = nmn.training.posterior(grounding, right, logits) - expit(logits)
    assert gradient @ direction == pytest.approx((above - below) / 0.02, abs=1e-3)


def test_only_an_answer_that_cannot_be_is_left_out_of_training(nmn, sample):
    grounding, gold = sample["max_find"]
    assert nmn.training.is_right(grounding, gold._replace(answers=[["7"]])) is not None
    assert nmn.training.is_right(grounding, gold._replace(answers=[["8"]])) is None


def test_faithfulness_sums_over_the_marked_spans(nmn, sample):
    grounding, gold = sample["max_find"]
    logits = 3 * nmn.training.marks(grounding, gold)
    found, missed = (nmn.faithfulness.cross_entropies(grounding, sign * logits, gold) for sign in (1, -1))
    assert found["find-num"] == pytest.approx(4 * math.log(4))
    assert missed["find-num"] == pytest.approx(-4 * math.log(nmn.faithfulness.FLOOR))


@pytest.mark.parametrize(
    "prediction, answers, f1",
    [
        ("the Marsh - Cup", [["Marsh-Cup."]], 1),
        ("Heron", [["Otter"], ["Grey Heron"]], 2 / 3),
        ("Heron", [["Heron", "Otter"]], 1 / 2),
        ("1200", [["1,200"]], 1),
        ("25 yards", [["2.5 yards"]], 0),
        ("", [["7"]], 0),
    ],
)
def test_f1(nmn, prediction, answers, f1):
    assert nmn.drop.f1(prediction, answers) == pytest.approx(f1)


def test_folds_test_each_question_once_and_share_no_passage(nmn):
    passages = [[(passage, question) for question in range(1 + passage % 3)] for passage in range(12)]
    splits = nmn.main.splits(passages, 5, seed=0)
    assert sorted(pair for _, tested in splits for pair in tested) == [p for some in passages for p in some]
    assert all(dict(trained).keys().isdisjoint(dict(tested)) for trained, tested in splits)


def test_answers_and_marked_spans_reach_no_scene_or_program(nmn, pretrained, tmp_path):
    records = json.loads(nmn.main.SAMPLE.read_text())
    for pair in records["marsh_cup"]["qa_pairs"]:
        pair.update(answer={"number": "0"}, module_output_annotations=[])
    (blank := tmp_path / "blank.json").write_text(json.dumps(records))
    both = nmn.main.examples(nmn.drop.read(nmn.main.SAMPLE) + nmn.drop.read(blank))
    for one, other in zip(*both, strict=True):
        assert one.gold != other.gold
        np.testing.assert_equal(vars(one.grounding), vars(other.grounding))
        np.testing.assert_equal(one.inputs, other.inputs)


def test_the_encoder_agrees_with_its_published_similarity(nmn, pretrained):
    tokenizer, weights = nmn.encoder._pretrained()
    texts = "The weather is lovely today.", "It's so sunny outside!"
    one, other = (nmn.encoder._bert(weights, tokenizer.encode(text).ids).mean(0) for text in texts)
    assert one @ other / np.linalg.norm(one) / np.linalg.norm(other) == pytest.approx(0.6660, abs=1e-4)


def test_the_sample_is_learnt(pretrained, shell):
    assert shell("python examples/text_nmn/main.py --steps 40").count("(F1 100)") == 17


def test_cross_validation_measures_every_question_under_every_system(nmn, pretrained, monkeypatch, capsys):
    monkeypatch.setattr(nmn.main, "FOLDS", 2)
    found = nmn.main.cross_validate(nmn.main.examples(2 * nmn.drop.read(nmn.main.SAMPLE)), steps=2, seed=0)
    assert [len(rows) for rows in found.values()] == [34] * 4
    assert found["answers only"] != found["answers and modules"]
    nmn.main.report(found)
    assert "100.0" in capsys.readouterr().out


@pytest.mark.parametrize("content, cause", [('{"one": {}}', "tokenized_passage"), ("{}", "5 folds need")])
def test_a_file_that_will_not_do_is_refused(nmn, shell, capsys, content, cause):
    Path("annotated.json").write_text(content)
    with pytest.raises(SystemExit):
        shell("python examples/text_nmn/main.py --data .")
    assert cause in capsys.readouterr().err
