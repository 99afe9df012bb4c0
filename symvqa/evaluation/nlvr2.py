"""NLVR2's own measures: faithfulness to its gold boxes, and consistency across a sentence's images."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from symvqa.datasets.gold_boxes import GoldModule
from symvqa.datasets.nlvr2.joining import scene_images
from symvqa.datasets.nlvr2.questions import Sentences
from symvqa.datasets.predictions import question_ids
from symvqa.datasets.question_files import Questions
from symvqa.evaluation.accuracy import Report
from symvqa.evaluation.grounding import ModuleOutput, attention, faithfulness
from symvqa.evaluation.scores import unavailable
from symvqa.evaluation.system import System
from symvqa.language.ir import Node, Type
from symvqa.language.program import Program

GoldBoxes = Mapping[str, Sequence[GoldModule]]

_LARGEST_SHARE = 1.1


def sentence_sets(files: Sequence[Questions]) -> list[list[str]]:
    """The examples that have one sentence: identifiers that differ only in the number of their pair."""
    sets = defaultdict(list)
    for name in (name for file in files for name in question_ids(file)):
        if len(parts := name.split("-")) == 4:
            sets[*parts[:2], parts[3]].append(name)
    return list(sets.values())


def against_gold_boxes(system: System, report: Report, gold: GoldBoxes) -> dict[str, Any]:
    """Faithfulness and attention of each annotated module, on each image that the program applies it to."""
    outputs = _outputs(system, report, gold)
    if isinstance(outputs, str):
        return dict.fromkeys(("faithfulness", "attention"), unavailable(outputs))
    return {"faithfulness": faithfulness(outputs), "attention": attention(outputs)}


def _outputs(system: System, report: Report, gold: GoldBoxes) -> list[list[ModuleOutput]] | str:
    ids, marks = [question_ids(file) for file in report.files], report.marks
    names = np.array([ids[file][at] for file, at in zip(marks.file, marks.position, strict=True)])
    annotated = np.isin(names, list(gold))
    if system.read or not annotated.any() or not all(isinstance(file, Sentences) for file in report.files):
        return "no NLVR2 example that was scored from its own program has gold boxes"
    marks, names = marks.only(annotated), names[annotated]
    narrow, moved, programs = system.focus(report, marks)
    wanted = []
    for row, (questions, at) in enumerate(report.places(marks)):
        modules = cast("Sentences", questions).modules(at)
        if any(
            module.line >= len(modules) or modules[module.line].name != module.module
            for module in gold[names[row]]
        ):
            continue
        twins = _counterparts(questions.program(at).root, programs[row].root)
        steps = ((module, modules[module.line].steps[module.image]) for module in gold[names[row]])
        wanted += [
            (row, module, Program(twins[step.root], programs[row].domain))
            for module, step in steps
            if step and step.type is Type.SET
        ]
    scenes = [narrow.scenes.scenes([at]) for at in moved.scene.tolist()]
    boxes = [
        np.full((scene.objects, 4), np.nan) if scene.boxes is None else scene.boxes[0] for scene in scenes
    ]
    given = np.concatenate([box[scene.mask[0]] for box, scene in zip(boxes, scenes, strict=True)])
    if np.isnan(given).any():
        return "not all of the scenes' objects have a `box`"
    if (given > _LARGEST_SHARE).any():
        return "the gold boxes are shares of their images; give each image its `width` and `height`"
    ran = narrow.run([step for *_, step in wanted], [moved.scene[row] for row, *_ in wanted])
    outputs: list[list[ModuleOutput]] = [[] for _ in programs]
    for (row, module, _), members in zip(wanted, ran.answers, strict=True):
        inside = [member for member in members or () if scene_images(scenes[row])[0, member] == module.image]
        outputs[row].append(ModuleOutput(module.module, np.asarray(boxes[row])[inside], None, module.boxes))
    return outputs if wanted else "the gold boxes were drawn for other programs"


def _counterparts(root: Node, twin: Node) -> dict[Node, Node]:
    """For two programs that differ only in their words, each node of the first and that of the second."""
    found, pending = {}, [(root, twin)]
    while pending:
        ours, other = pending.pop()
        if ours not in found:
            found[ours] = other
            pending += zip(ours.arguments, other.arguments, strict=True)
    return found
