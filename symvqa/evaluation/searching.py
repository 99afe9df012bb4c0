"""Questions about photographs. Each gets its own scene, with what its programs name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from symvqa.datasets.scenes.records import NamedScenes
from symvqa.inference.answering import run
from symvqa.inference.joint import Reading, Reply, reply
from symvqa.inference.semantics import MIN_VALIDITY
from symvqa.language.referents import presupposing
from symvqa.scenes.scenes import Scenes
from symvqa.vector.semantics import Semantics

_TOGETHER = 260
"""Just enough questions to get the budget of a large batch."""

_FAILED, _LOOSELY = ("no_referent", "ambiguous", "undetermined"), 0.8


def searched(
    readings: Sequence[Reading],
    source: NamedScenes,
    index: np.ndarray,
    semantics: Semantics,
    *,
    well_posed: bool,
) -> Iterator[tuple[np.ndarray, list[Reply]]]:
    """Batches of the questions' positions, with their replies. A well-posed one gets the best answer."""
    if well_posed:
        readings = [_presupposing(reading) for reading in readings]
    programs = [[candidate.program for candidate in reading.candidates] for reading in readings]
    source, places = source.for_programs(programs, index, well_posed=well_posed, whole=False)
    for batch in np.array_split(np.argsort(places, kind="stable"), max(1, len(index) // _TOGETHER)):
        used, lanes = np.unique(places[batch], return_inverse=True)
        scenes, asked = source.scenes(used.tolist()), [readings[at] for at in batch]
        replies = reply(asked, scenes, lanes, semantics, 0 if well_posed else MIN_VALIDITY)
        for at, found in enumerate(replies):
            if well_posed and semantics.exact and found.status in _FAILED:
                replies[at] = _loosely(found, scenes[lanes[at]])
        yield batch, replies


def _presupposing(reading: Reading) -> Reading:
    candidates = [found._replace(program=presupposing(found.program)) for found in reading.candidates]
    return reading._replace(candidates=candidates)


def _loosely(failed: Reply, scene: Scenes) -> Reply:
    """With steps that may not apply, for a description that no world fits: "the black and white cat"."""
    assert failed.program
    weights = np.full(len(failed.program.steps), _LOOSELY)
    found = run(failed.program, scene, weights=weights, min_validity=0)
    return replace(
        failed, **{name: getattr(found, name) for name in ("answer", "probability", "status", "method")}
    )
