"""`eval --json` gives metrics under `metrics`, as numbers from 0 to 1 unless their definition says otherwise.

One that lacks its inputs is text in place of a number: `"unavailable, because it needs --true-scenes"`.
Metrics that run questions again give their `count`. `faults` covers every mistake, and `mistakes` lists them,
each with its `question`, `answer`, `prediction` and `fault`. The fault is null, and counts as `undetermined`,
if the question has no program or no true scene, or if that scene lacks something that the program names.

In `eval`, a question with no answer has confidence 0. A contrast set with a question that was not scored is
left out, and counted. `--contrast-sets` is JSON lists of ids, such as `[[0, 1], [2, 3, 4]]`, and for NLVR2 a
set is by default one sentence's examples. For `relative_degrade` each question file is a variant, and
`--trained-on` names the model's own, so the result is that one model's term of the mean.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symvqa.datasets.columns import Metric, mean_of, unavailable
from symvqa.datasets.format import Marked, format_of
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import Report, Scored
from symvqa.evaluation.calibration import calibration_error
from symvqa.evaluation.diagnostics.gold_steps import against_gold_boxes
from symvqa.evaluation.diagnostics.perturbations import measure_context_swap, measure_relations_dropped
from symvqa.evaluation.diagnostics.truth import FAULTS, find_faults, measure_entanglement, module_outputs
from symvqa.evaluation.grounding import attention, faithfulness
from symvqa.evaluation.robustness import relative_degrade
from symvqa.evaluation.scores import contrast_consistency, set_iou
from symvqa.evaluation.system import System, sample
from symvqa.evaluation.true_scenes import TrueScenes

_RERUN = ("faithfulness", "attention", "entanglement", "faults", "context_swap", "relations_dropped")


@dataclass(frozen=True)
class RunSettings:
    """What some metrics need besides the questions and the answers.

    Attributes:
        names: the question files'.
        trained_on: the place among them of the variant that the model was trained on.
        options: by name, what the format's own options read. `gold_boxes` has `GoldStep`s by question id.
        diagnosed: the most questions that are run again, or 0 for none of the metrics that need that.
    """

    names: Sequence[str]
    trained_on: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    contrast_sets: Sequence[Sequence[str]] | None = None
    truth: TrueScenes | None = None
    training: SceneFile | None = None
    diagnosed: int = 0


def summarise(report: Report, inputs: RunSettings, system: System | None) -> dict[str, Any]:
    """Accuracy, and under `metrics` all else that applies. `system` is None for another's predictions."""
    marks, metrics = report.marks, dict[str, Any]()
    by_type = {kind: {"count": n, "accuracy": report.right[kind] / n} for kind, n in report.scored.items()}
    rights = [marks.right[marks.file == file] for file in range(len(report.files))]
    accuracies = [mean_of(right, "none of its questions was scored") for right in rights]
    summary = {
        "count": report.scored.total(),
        "accuracy": report.accuracy,
        "skipped": report.skipped.total(),
        "by_type": dict(sorted(by_type.items())),
        "failures": report.failures,
        "methods": {method: n / report.methods.total() for method, n in sorted(report.methods.items())},
        "by_file": {
            name: {"count": len(right), "accuracy": accuracy}
            for name, right, accuracy in zip(inputs.names, rights, accuracies, strict=True)
        },
        "metrics": metrics,
    }
    if not report.scored:
        return summary
    metrics["calibration_error"] = (
        calibration_error(marks.confidence, marks.right)
        if has_confidences(marks)
        else unavailable("not every prediction has a `confidence`")
    )
    if marks.refers.any() or inputs.diagnosed:
        metrics["set_iou"] = set_iou(marks.answer[marks.refers], marks.truth[marks.refers])
    sets, format = inputs.contrast_sets, format_of(report.files)
    if sets is None and format.contrast_sets:
        sets = format.contrast_sets(report.files)
    if sets is not None or inputs.diagnosed:
        metrics["contrast_consistency"] = _contrast(report, sets)
    if inputs.trained_on is not None or inputs.diagnosed:
        metrics["relative_degrade"] = _degrade(accuracies, inputs.trained_on)
    if format.metrics:
        records = [questions.records[at] for questions, at in report.places(marks)]
        metrics |= format.metrics(Marked(report.files, records, marks.answer, marks.right, inputs.options))
    if inputs.diagnosed and system is None:
        metrics |= dict.fromkeys(_RERUN, unavailable("a file of predictions cannot be run again"))
    elif inputs.diagnosed and system is not None:
        metrics |= _against_truth(report, inputs, system, summary)
        chosen = sample(marks, inputs.diagnosed)
        metrics["context_swap"] = measure_context_swap(*system.focus(report, chosen))
        metrics["relations_dropped"] = measure_relations_dropped(system, report, chosen)
    if "gold_boxes" in inputs.options and system is not None:
        metrics |= against_gold_boxes(system, report, inputs.options["gold_boxes"])
    return summary


def has_confidences(marks: Scored) -> bool:
    return bool(np.isfinite(marks.confidence).all())


def _degrade(accuracies: list[Metric], trained_on: int | None) -> Metric:
    if trained_on is None or len(accuracies) < 2:
        return unavailable("it needs a question file for each variant, and --trained-on")
    if any(isinstance(accuracy, str) for accuracy in accuracies) or not accuracies[trained_on]:
        return unavailable("a variant has no accuracy, or the model's own has no right answer")
    return relative_degrade(np.array(accuracies), trained_on)


def _contrast(report: Report, sets: Sequence[Sequence[str]] | None) -> dict[str, Metric] | str:
    if sets is None:
        return unavailable("it needs --contrast-sets")
    ids, marks = [file.ids for file in report.files], report.marks
    right = {
        ids[file][at]: correct
        for file, at, correct in zip(marks.file, marks.position, marks.right, strict=True)
    }
    whole = [members for members in sets if all(name in right for name in members)]
    if not whole:
        return unavailable("no contrast set had all of its questions scored")
    rights, numbers = zip(
        *((right[name], at) for at, members in enumerate(whole) for name in members), strict=True
    )
    consistency = contrast_consistency(rights, numbers)
    return {"consistency": consistency, "sets": len(whole), "incomplete_sets": len(sets) - len(whole)}


def _against_truth(
    report: Report, inputs: RunSettings, system: System, summary: dict[str, Any]
) -> dict[str, Any]:
    """The first four of `_RERUN`. It also lists the `mistakes` in the summary."""
    if (truth := inputs.truth) is None:
        return dict.fromkeys(_RERUN[:4], unavailable("it needs --true-scenes"))
    known = sample(report.marks.only(truth.index[report.marks.scene] >= 0), inputs.diagnosed)
    if not known.file.size:
        return dict.fromkeys(_RERUN[:4], unavailable("no question that was scored has a true scene"))
    seeing, marks, programs = system.focus(report, known)
    paired = truth.beside(seeing.scenes)
    outputs, scenes = module_outputs(seeing, paired, programs, marks.scene), np.unique(marks.scene).tolist()
    metrics: dict[str, Any] = {"faithfulness": faithfulness(outputs), "attention": attention(outputs)}
    if scenes and all(paired.proposals(scene) is None or paired.gold(scene) is None for scene in scenes):
        side = "seen" if paired.proposals(scenes[0]) is None else "true"
        metrics = dict.fromkeys(metrics, unavailable(f"the {side} scenes' objects have no `box`"))
    metrics["entanglement"] = (
        measure_entanglement(paired, inputs.training, scenes)
        if inputs.training
        else unavailable("it needs --training-scenes")
    )
    mistakes = report.marks.only(~report.marks.right)
    faults = find_faults(system, truth, report, mistakes)
    columns = report.places(mistakes), mistakes.truth, mistakes.answer, faults
    summary["mistakes"] = [
        {"question": questions.place(at), "answer": answer, "prediction": given, "fault": fault}
        for (questions, at), answer, given, fault in zip(*columns, strict=True)
    ]
    counts = Counter(faults)
    metrics["faults"] = {fault: counts[fault] for fault in FAULTS} | {"undetermined": counts[None]}
    if faults.size and counts[None] == faults.size:
        metrics["faults"] = unavailable(
            "no mistake has both a true program and a true scene that can answer it"
        )
    return metrics
