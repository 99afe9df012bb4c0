"""Neural modules on a question file: their answers, and whether their attention is on the right objects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symvqa.datasets.questions import Questions
from symvqa.evaluation.accuracy import Report
from symvqa.evaluation.grounding import ModuleOutput, attention, attention_centres
from symvqa.evaluation.running import Outcomes, Progress, Read
from symvqa.evaluation.system import System, sample
from symvqa.evaluation.true_scenes import TrueScenes
from symvqa.inference.joint import NOT_UNDERSTOOD
from symvqa.language.program import Program

if TYPE_CHECKING:
    from symvqa.models.modules.answering import NeuralModules
    from symvqa.models.modules.maps import FeatureMaps


def run_modules(
    modules: NeuralModules,
    questions: Questions,
    maps: FeatureMaps,
    index: np.ndarray,
    _: object,
    progress: Progress,
    read: Read | None,
) -> Outcomes:
    """In place of `run_questions`. A program that the modules cannot run is invalid."""
    ran, questions = Outcomes(len(index)), questions.forgiving()
    faults: Any = questions.faults
    for image, rows in _by_image(index):
        ran.statuses[rows], runnable = NOT_UNDERSTOOD, {}
        for row, program in zip(rows.tolist(), _programs(questions, rows.tolist(), read), strict=True):
            if program and (fault := modules.fault(program)):
                faults.setdefault(row, f"{questions.place(row)}: {fault}")
            elif program:
                runnable[row] = program
        answers = modules.answers(list(runnable.values()), *maps.read(image))
        for (row, program), got in zip(runnable.items(), answers, strict=True):
            ran.keep([row], [got.answer], got.status, got.probability or 0, got.method)
            ran.chosen[row] = ran.kind_of(program)
        progress(len(rows))
    ran.refuse(np.arange(len(index)), faults)
    return ran


def measure_attention(
    modules: NeuralModules, maps: FeatureMaps, report: Report, truth: TrueScenes, size: int, read: Read | None
) -> dict[str, Any] | str:
    """On at most `size` questions. Each region of a step's map is judged by its centre of mass."""
    marks = report.marks
    marks = sample(marks.only((truth.index[marks.scene] >= 0) & (marks.confidence > 0)), size)
    programs = [_programs(questions, [at], read)[0] for questions, at in report.places(marks)]
    examples = []
    for image, rows in _by_image(marks.scene):
        if (gold := truth.gold(image)) is None:
            continue
        found = modules.steps(list(filter(None, map(programs.__getitem__, rows))), maps.read(image)[0])
        heats = {
            step: heat for steps in found for step, heat in steps.items() if isinstance(heat, np.ndarray)
        }
        asked, sides = [Program(step, modules.domain) for step in heats], maps.size(image)
        true = System(truth.file).run(asked, [truth.index[image]] * len(asked)).answers
        outputs = {
            step: ModuleOutput(
                step.operation, attention_centres(heat, sides), None, gold[np.array(members, int, ndmin=1)]
            )
            for (step, heat), members in zip(heats.items(), true, strict=True)
            if members is not None and step.operation != "scene"
        }
        examples += [[outputs[step] for step in steps if step in outputs] for steps in found]
    return attention(examples)


def _by_image(index: np.ndarray) -> list[tuple[int, np.ndarray]]:
    order = np.argsort(index, kind="stable")
    images, starts = np.unique(index[order], return_index=True)
    return list(zip(images.tolist(), np.split(order, starts[1:]), strict=False))


def _programs(questions: Questions, rows: Sequence[int], read: Read | None) -> list[Program | None]:
    """Their own, or the parser's likeliest."""
    if read is None:
        return list(map(questions.program, rows))
    readings = read([questions.records[row].question or "" for row in rows])
    return [reading.candidates[0].program if reading.candidates else None for reading in readings]
