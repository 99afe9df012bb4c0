"""Faithfulness and attention against boxes that people drew for a program's steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symvqa.datasets.columns import unavailable
from symvqa.datasets.format import GoldStep
from symvqa.evaluation.accuracy import Report
from symvqa.evaluation.grounding import ModuleOutput, attention, faithfulness
from symvqa.evaluation.system import System

_LARGEST_SHARE = 1.1


def against_gold_boxes(
    system: System, report: Report, gold: Mapping[str, Sequence[GoldStep]]
) -> dict[str, Any]:
    """`gold` is by question id."""
    outputs = _outputs(system, report, gold)
    if isinstance(outputs, str):
        return dict.fromkeys(("faithfulness", "attention"), unavailable(outputs))
    return {"faithfulness": faithfulness(outputs), "attention": attention(outputs)}


def _outputs(
    system: System, report: Report, gold: Mapping[str, Sequence[GoldStep]]
) -> list[list[ModuleOutput]] | str:
    ids, marks = [file.ids for file in report.files], report.marks
    names = (ids[file][at] for file, at in zip(marks.file, marks.position, strict=True))
    annotated = [
        (gold[name], at) for name, at in zip(names, marks.scene.tolist(), strict=True) if name in gold
    ]
    if system.read or not annotated:
        return "no example that was scored from its own program has gold boxes"
    wanted = [(step.step, at) for steps, at in annotated for step in steps]
    found = iter(system.run([step for step, _ in wanted], [at for _, at in wanted]).answers)
    outputs: list[list[ModuleOutput]] = []
    for steps, at in annotated:
        scene: Any = system.scenes.scenes([at]).reshape(())
        if scene.mask.any() and (scene.boxes is None or np.isnan(scene.boxes[scene.mask]).any()):
            return "not all of the scenes' objects have a `box`"
        boxes = np.zeros((scene.objects, 4)) if scene.boxes is None else scene.boxes
        if (boxes[scene.mask] > _LARGEST_SHARE).any():
            return "the gold boxes are shares of their images; give each image its `width` and `height`"
        images = scene.concepts[:, scene.domain.images.columns].argmax(1)
        outputs.append([])
        for step in steps:
            inside = [member for member in next(found) or () if images[member] == step.image]
            outputs[-1].append(ModuleOutput(step.module, boxes[inside], None, step.boxes))
    return outputs if wanted else "the gold boxes were drawn for other programs"
