"""`eval` scores faithfulness and attention against each step's value on the true scene.

It scores every Set and Object step but `scene`, `pick` and those that use a `where`'s variable. With
`--from-text` they are the steps of the parser's likeliest program. For attention, a centre is on an object if
it is within its gold box. Entanglement is measured for shape and for colour, and a missed object is wrong.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from symvqa.datasets.columns import unavailable
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import Report, Scored
from symvqa.evaluation.grounding import LIKELY, ModuleOutput
from symvqa.evaluation.running import INVALID_PROGRAM
from symvqa.evaluation.scores import entanglement
from symvqa.evaluation.system import System
from symvqa.evaluation.true_scenes import TrueScenes, present
from symvqa.inference.semantics import SEMANTICS
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.scenes.scenes import Scenes

FAULTS = ("parsing", "perception", "reasoning")

_UNSCORED = ("scene", "pick")
"""`scene` describes nothing, and any member is a right `pick`."""


def module_outputs(
    system: System, truth: TrueScenes, programs: list[Program], index: np.ndarray
) -> list[list[ModuleOutput]]:
    """For each program, what its Set and Object steps give on its seen scene and on the true one."""
    steps = [
        (row, Program(step, program.domain))
        for row, (program, scene) in enumerate(zip(programs, index.tolist(), strict=True))
        if truth.proposals(scene) is not None and truth.gold(scene) is not None
        for step in program.steps
        if step.type in (Type.SET, Type.OBJECT) and not step.free and step.operation not in _UNSCORED
    ]
    asked, scenes = [step for _, step in steps], index[[row for row, _ in steps]]
    seen, true = system.run(asked, scenes), System(truth.file).run(asked, truth.index[scenes])
    outputs: list[list[ModuleOutput]] = [[] for _ in programs]
    for at, ((row, step), scene) in enumerate(zip(steps, scenes.tolist(), strict=True)):
        if true.answers[at] is not None:
            boxes: Any = truth.proposals(scene), truth.gold(scene)
            predicted, gold = (
                box[_likely(ran.answers[at], ran.confidences[at])]
                for box, ran in zip(boxes, (seen, true), strict=True)
            )
            outputs[row].append(ModuleOutput(step.root.operation, predicted, None, gold))
    return outputs


def _likely(answer: list[int] | int | None, confidence: float) -> list[int]:
    if isinstance(answer, list):
        return answer
    return [answer] if answer is not None and confidence > LIKELY else []


def find_faults(system: System, truth: TrueScenes, report: Report, mistakes: Scored) -> np.ndarray:
    """For each mistake one of `FAULTS`, or None if it has no program, or no true scene that can answer it.

    Each stage in turn is given the truth. If the true program fails on the true scene, it is reasoning.
    Otherwise it is parsing if the text fails on the true scene, or the true program does not on the seen one.
    It is reasoning too if the default semantics is right where another is not. The rest is perception.
    """
    faults = np.full(len(mistakes.file), None, object)
    programmed = np.array(
        [questions.records[at].has_program for questions, at in report.places(mistakes)], bool
    )
    pending = np.flatnonzero(programmed & (truth.index[mistakes.scene] >= 0))
    seen, true = mistakes.scene, truth.index[mistakes.scene]
    told = replace(system, read=None)
    right, statuses = System(truth.file, system.semantics).retry(
        report, mistakes.only(pending), true[pending]
    )
    faults[pending[statuses == INVALID_PROGRAM]] = "parsing"
    # A true scene that lacks what the program names says nothing of any stage.
    faults[pending[~right & ~np.isin(statuses, ["missing_facts", INVALID_PROGRAM])]], pending = (
        "reasoning",
        pending[right],
    )
    trials = []
    if system.read:
        trials += [
            ("parsing", replace(system, scenes=truth.file), true, False),
            ("parsing", told, seen, True),
        ]
    if system.semantics != (default := SEMANTICS["probabilistic"]):
        trials.append(("reasoning", replace(told, semantics=default), seen, True))
    for fault, trial, index, if_right in trials:
        found = trial.retry(report, mistakes.only(pending), index[pending])[0] == if_right
        faults[pending[found]], pending = fault, pending[~found]
    faults[pending] = "perception"
    return faults


def measure_entanglement(
    truth: TrueScenes, training: SceneFile, positions: list[int]
) -> dict[str, Any] | str:
    """The accuracy of shape and of colour on some scenes' true objects. One that was missed is wrong."""
    if not {"shape", "color"} <= {
        attribute.name for attribute in truth.seen.domain.attributes if attribute.exclusive
    }:
        return unavailable("the domain has no `shape` and `color`")
    pairs: set[tuple[str, str]] = set()
    for start in range(0, len(training.records), 256):
        batch = training.scenes(range(start, min(start + 256, len(training.records))))
        pairs.update(map(tuple, _shapes_and_colors(batch)[np.asarray(batch.mask)]))
    found, wanted = [], []
    for position in positions:
        if (numbers := truth.numbers(position)) is not None:
            scene = truth.file.scenes([int(truth.index[position])])
            renumbered = np.full((scene.objects, 2), None, object)
            seen = _shapes_and_colors(truth.seen.scenes([position]))[0, : len(numbers)]
            renumbered[numbers[numbers >= 0]] = seen[numbers >= 0]
            found.append(renumbered[present(scene)])
            wanted.append(_shapes_and_colors(scene)[0, present(scene)])
    if not found:
        return unavailable("the seen or the true objects have no boxes to be paired by")
    given, (shapes, colors) = np.concatenate(found).T, np.concatenate(wanted).T
    return {
        "shape": entanglement(given[0], shapes, colors, pairs),
        "color": entanglement(given[1], colors, shapes, (pair[::-1] for pair in pairs)),
    }


def _shapes_and_colors(scenes: Scenes) -> np.ndarray:
    """Each object's likeliest, as `[scenes, objects, 2]` names."""
    attributes, concepts = (
        {attribute.name: attribute for attribute in scenes.domain.attributes},
        np.asarray(scenes.concepts),
    )
    chosen = attributes["shape"], attributes["color"]
    return np.stack([np.array(a.outcomes, object)[concepts[..., a.columns].argmax(-1)] for a in chosen], -1)
