"""The trace of a program that TbD's modules ran, with each step's attention map."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from symvqa.datasets.inputs.images import ImageLike, read_image
from symvqa.evaluation.grounding import attention_centres
from symvqa.explain.drawing import WIDTH, Drawing, data_address, embedded
from symvqa.explain.steps import described_steps
from symvqa.explain.traces import Trace
from symvqa.inference.answering import Answer
from symvqa.inference.causes import REFUSALS
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.frontend.listing import listing_of

if TYPE_CHECKING:
    from symvqa.models.modules.answering import Attention, NeuralModules


def attention_trace(modules: NeuralModules, program: ProgramLike, image: ImageLike) -> Trace:
    """In place of objects, a Set step lists the centres of its map's regions, each with its attention."""
    modules.check_attends()
    (parsed,), picture = checked([program], modules.domain), read_image(image)
    features, familiar = modules.look(picture)
    (answer,), (values,) = modules.answers([parsed], features, familiar), modules.steps([parsed], features)
    answers, maps = {}, {}
    for at, step in enumerate(parsed.steps if answer.status == "ok" else ()):
        answers[at] = value = values[step]
        if not isinstance(value, Answer):
            answers[at] = replace(
                answer, answer=None, probability=None, distribution=_regions(value, picture.size)
            )
            maps[at + 1] = data_address(_overlay(value), "PNG")
    height, typed = round(WIDTH * picture.height / picture.width, 1), listing_of(parsed)
    return Trace(
        question=None,
        program=str(parsed),
        source=typed.text,
        rivals=[],
        semantics="TbD",
        answer=answer,
        cause=REFUSALS.get(answer.status),
        objects={},
        steps=[
            replace(step, weight=None, over_objects=False)
            for step in described_steps(parsed, typed, answers, ())
        ],
        drawing=Drawing(height, embedded(picture)[0], height, {}, "The picture", maps),
    )


def _overlay(heat: Attention) -> Image.Image:
    return Image.fromarray(np.rint(255 * np.dstack([np.ones_like(heat), heat])).astype(np.uint8))


def _regions(heat: Attention, size: tuple[int, int]) -> dict[str | int, float]:
    """The strongest first."""
    centres = attention_centres(heat, size)
    columns, rows = (centres * heat.shape[::-1] / size).astype(int).T
    regions = sorted(zip(heat[rows, columns].tolist(), centres.tolist(), strict=True), reverse=True)
    return {f"at ({x:.0f}, {y:.0f})": round(strength, 6) for strength, (x, y) in regions}
