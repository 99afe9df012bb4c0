"""Which circuits a call needs, from what is known of its programs and scenes when it is traced."""

from __future__ import annotations

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from symvqa.exact.booleans import OverBudget
from symvqa.exact.compiling import Compiled, Purpose, Specialisation, compile_tasks
from symvqa.exact.table import Key, log_chances
from symvqa.inference.semantics import PROBABILISTIC
from symvqa.language.domain import named_slot
from symvqa.language.operations import named_slots, names_a_region
from symvqa.language.program import Program
from symvqa.scenes.indexing import is_traced
from symvqa.scenes.lanes import lanes_of
from symvqa.scenes.measurements import hidden_measurement
from symvqa.scenes.numbers import IMPOSSIBLE
from symvqa.scenes.scenes import Scenes
from symvqa.scenes.vocabularies import scenes_over
from symvqa.vector.programs import Programs

CIRCUITS = 1024
"""The most in one call."""

_KEPT = 8
_recent: OrderedDict[Any, tuple[tuple[Key, ...], Compiled]] = OrderedDict()


def distinct_programs(programs: Programs) -> tuple[list[Program], Any]:
    """Those that a batch may hold, and each one's place among them. It may raise `OverBudget`."""
    assert programs.sources is not None and programs.source is not None
    traced, distinct = is_traced(programs.source), dict[Program, int]()
    places = np.zeros(len(programs.sources), np.int32)
    for source in range(len(places)) if traced else np.unique(np.asarray(programs.source)).tolist():
        places[source] = distinct.setdefault(programs.sources[source], len(distinct))
        if len(distinct) > CIRCUITS:
            raise OverBudget
    return list(distinct), jnp.asarray(places)[programs.source] if traced else places[
        np.asarray(programs.source)
    ]


def plan(
    programs: Programs, scenes: Scenes, index: Any, weights: Any, purpose: Purpose
) -> tuple[tuple[Key, ...], Compiled, Any]:
    """The table's blocks, the circuits and each lane's circuit.

    Scenes that differ in what is certain get circuits of their own, if there are few enough. Otherwise a fact
    is a constant only if it is one in every scene.
    """
    lanes = lanes_of(programs.shape, scenes.shape, index)
    distinct, chosen = distinct_programs(programs)
    which = chosen.reshape(-1)[lanes.program]
    concrete = scenes_over(scenes.concrete(), programs.domain)
    _check_measurements(concrete, distinct)
    known = _known(concrete.flat().with_a_slot())
    patterns = _patterns(known, distinct)
    kinds, examples, kind_of = np.unique(patterns, return_index=True, return_inverse=True)
    pairs = [(program, examples) for program in range(len(distinct))]
    if len(kinds) > 1 and not is_traced((which, lanes.scene)):
        met, each_lane = np.unique(
            which * len(kinds) + kind_of.take(np.asarray(lanes.scene), mode="clip"), return_inverse=True
        )
        if len(met) <= CIRCUITS:
            pairs, which = (
                [(pair // len(kinds), examples[[pair % len(kinds)]]) for pair in met.tolist()],
                each_lane,
            )

    room, count = programs.layout.weights, len(lanes.program)
    digest = hashlib.blake2b(b"|".join(patterns[places].tobytes() for _, places in pairs)).digest()
    name = (
        tuple(distinct[program] for program, _ in pairs),
        digest,
        known.objects,
        room,
        weights is None,
        purpose,
        count,
    )
    if name not in _recent:
        groups = {places.tobytes(): places for _, places in pairs}
        templates = {key: known.map(lambda array, at=places: array[at]) for key, places in groups.items()}  # type: ignore[misc]
        tasks = [
            Specialisation(
                distinct[program], templates[places.tobytes()], _weights(distinct[program], room, weights)
            )
            for program, places in pairs
        ]
        _recent[name] = compile_tasks(tasks, purpose, count)
        if len(_recent) > _KEPT:
            _recent.popitem(last=False)
    return *_recent[name], which.astype(np.int32)


def _check_measurements(scenes: Scenes, programs: Sequence[Program]) -> None:
    """Hidden ones are all zeros, which no number or NaN is."""
    words = scenes.measurements
    for attribute in (
        scenes.domain.measurements if words is not None and words.size and not words.any() else ()
    ):
        if any(attribute.index in named_slots(program) for program in programs):
            raise hidden_measurement(attribute)


def _known(scenes: Scenes) -> Scenes:
    """What is hidden may be anything, which one half says both as a probability and as a logit."""
    fields = ("existence", "concepts", "relations")
    return replace(scenes, **{name: np.nan_to_num(getattr(scenes, name), nan=0.5) for name in fields})


def _patterns(scenes: Scenes, programs: Sequence[Program]) -> np.ndarray:
    """For each scene, bytes that say what is possible among the facts that some programs read."""
    domain, named = scenes.domain, frozenset().union(*map(named_slots, programs))
    keys = [Key("existence")]
    keys += [Key("attribute", attribute.index) for attribute in domain.attributes if attribute.index in named]
    keys += [
        Key("relation", relation.index)
        for relation in domain.relations
        if named_slot(domain, relation) in named
    ]
    keys += [Key("halves")] * any(map(names_a_region, programs))
    parts = [
        np.packbits((log_chances(key, scenes) > IMPOSSIBLE / 2).reshape(len(scenes), -1), 1) for key in keys
    ]
    if named_slot(domain, None) in named:
        parts.append(np.ascontiguousarray(scenes.positions).reshape(len(scenes), -1).view(np.uint8))
    for place, attribute in enumerate(domain.measurements):
        if attribute.index in named and scenes.measurements is not None:
            words = np.ascontiguousarray(scenes.measurements[:, :, place])
            parts.append(words.reshape(len(scenes), -1).view(np.uint8))
    rows = np.concatenate(parts, 1)
    return np.ascontiguousarray(rows).view(np.dtype((np.void, rows.shape[1])))[:, 0]


def _weights(program: Program, room: int, given: Any) -> np.ndarray | None:
    by_hand = PROBABILISTIC.weights_of(program)
    if given is not None:
        return np.full(room, 0.5, np.float32) if room else None
    return (
        np.pad(np.array(by_hand, np.float32), (0, room - len(by_hand)), constant_values=1)
        if by_hand
        else None
    )
