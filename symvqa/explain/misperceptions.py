"""How a seen scene differs from the true one, in what a program reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from symvqa.explain.facts import doubtable, stored_relations
from symvqa.explain.things import things_of
from symvqa.language.domain import NONE, Attribute, Domain, Relation
from symvqa.language.operations import named_slots
from symvqa.language.program import Program
from symvqa.language.wording import NOUNS, relation_words, with_article

_SLIGHT = 0.01
"""A true fact that is given within this of certainty was seen rightly."""

_MOST_OF_A_KIND = 256


class Misperception(NamedTuple):
    """A fact that was seen wrongly, and the `numbers` that put it right at a `place` in a scene's `field`.

    Attributes:
        size: how much probability the truth lacks.
    """

    statement: str
    objects: list[int]
    size: float
    field: str
    place: Any
    numbers: Any


@dataclass(frozen=True)
class Comparison:
    """Attributes:
    scene: the seen one, with a slot for each missed object, which does not exist there.
    slots: by true index, each object's slot.
    missed: by slot, what to call each missed object.
    errors: the slightest first.
    """

    scene: Any
    slots: dict[int, int]
    missed: dict[int, str]
    errors: list[Misperception]

    def corrected(self, errors: Iterable[Misperception]) -> Any:
        fields = {name: getattr(self.scene, name).copy() for name in ("existence", "concepts", "relations")}
        for error in errors:
            fields[error.field][error.place] = error.numbers
        return replace(self.scene, **fields)


def compare(program: Program, seen: Any, true: Any, partners: Int[np.ndarray, " objects"]) -> Comparison:
    """For single scenes `as_probabilities`. `partners` has each seen object's true index, or one below 0."""
    partners = np.pad(partners, (0, seen.objects - len(partners)), constant_values=-1)
    asked = program.over(true.domain)
    truths = {thing.index: thing.description for thing in things_of(true, asked)}
    missed = [index for index in truths if index not in partners]
    order, extra = np.concatenate([partners, missed]).astype(int), len(missed)
    is_real, is_missed, named = order >= 0, np.arange(len(order)) >= seen.objects, named_slots(program)

    def padded(name: str, truth: Any = None) -> Any:
        ours, theirs = getattr(seen, name), getattr(true, name) if truth is None else truth
        if ours is None:
            return None
        return np.concatenate(
            [ours, np.zeros((extra, *ours.shape[1:]), ours.dtype) if theirs is None else theirs[missed]]
        )

    concepts = _in_the_words_of(seen.domain, true)
    scene = replace(
        seen.anonymous(),
        mask=np.concatenate([seen.mask, np.ones(extra, bool)]),
        existence=np.pad(seen.existence, (0, extra)),
        concepts=padded("concepts", concepts),
        relations=np.pad(seen.relations, ((0, 0), (0, extra), (0, extra))),
        **{name: padded(name) for name in ("positions", "measurements", "places")},
    )
    names = {thing.index: thing.description for thing in things_of(seen, program)}
    names |= {seen.objects + at: truths[index] for at, index in enumerate(missed)}
    errors = list(_of_existence(scene, is_real, names))
    paired = np.flatnonzero(is_real & ~is_missed).tolist()
    for attribute in doubtable(seen.domain):
        if attribute.index in named:
            errors += _of_attribute(
                attribute, {at: (scene.concepts[at], concepts[order[at]]) for at in paired}
            )
    held = {relation.name: slot for slot, relation in stored_relations(true, named_slots(asked)).items()}
    for slot, relation in stored_relations(seen, named).items():
        if relation.name in held:
            edges = true.relations[held[relation.name]][np.ix_(order.clip(0), order.clip(0))]
            edges = edges * (is_real[:, None] & is_real)
            scene.relations[slot] += edges * (is_missed[:, None] | is_missed)
            errors += _of_relation(relation, slot, scene.relations[slot], edges, is_real)
    return Comparison(
        scene,
        {index: slot for slot, index in enumerate(order.tolist()) if index >= 0},
        {slot: f"the missed {names[slot]}" for slot in np.flatnonzero(is_missed).tolist()},
        sorted(errors, key=lambda error: error.size),
    )


def _in_the_words_of(domain: Domain, true: Any) -> Float[np.ndarray, "objects columns"]:
    """A scene's concepts in the columns of an open domain that has gained other words."""
    if domain.has_the_facts_of(true.domain):
        return true.concepts
    concepts = np.zeros((true.objects, len(domain.outcomes)), np.float32)
    theirs = {attribute.name: attribute for attribute in true.domain.attributes}
    for attribute in domain.attributes:
        block, other = concepts[:, attribute.columns], theirs.get(attribute.name)
        columns = {word: other.column + at for at, word in enumerate(other.outcomes)} if other else {}
        shared = [at for at, word in enumerate(attribute.outcomes) if word in columns]
        block[:, shared] = true.concepts[:, [columns[attribute.outcomes[at]] for at in shared]]
        if attribute.exclusive:
            block[:, -1] += 1 - block.sum(1)
    return concepts


def _of_existence(scene: Any, is_real: np.ndarray, names: Mapping[int, str]) -> Iterator[Misperception]:
    for at in np.flatnonzero(np.abs(is_real - scene.existence) > _SLIGHT).tolist():
        chance, name = float(scene.existence[at]), names.get(at, "object")
        if not chance:
            said = f"{with_article(name)} was missed"
        elif is_real[at]:
            said = f"object {at} is really there, which was seen as only {chance:.2f} likely"
        else:
            said = f"object {at}, {with_article(name)}, was seen and is not there"
        yield Misperception(said, [at], abs(is_real[at] - chance), "existence", at, float(is_real[at]))


def _of_attribute(attribute: Attribute, rows: Mapping[int, Any]) -> Iterator[Misperception]:
    """`rows` has each object's seen and true concepts."""

    def word(position: Any) -> str:
        value = attribute.outcomes[position]
        if attribute.optional and value == NONE:
            return f"without {attribute.name}"
        return (
            f"{attribute.name} {value}"
            if attribute.whole
            else with_article(value)
            if attribute.name in NOUNS
            else value
        )

    for at, (seen, true) in rows.items():
        seen, true = seen[attribute.columns], true[attribute.columns]
        if not attribute.exclusive:
            for value in np.flatnonzero(np.abs(seen - true) > _SLIGHT).tolist():
                said = _flipped(f"object {at}", word(value), seen[value], true[value] > 0.5)
                place, size = (at, attribute.column + value), float(abs(seen - true)[value])
                yield Misperception(said, [at], size, "concepts", place, true[value])
        elif (size := float(np.abs(seen - true).sum()) / 2) > _SLIGHT:
            said = f"object {at} was seen as {word(seen.argmax())} and is {word(true.argmax())}"
            if seen.argmax() == true.argmax():
                said = _flipped(f"object {at}", word(true.argmax()), seen.max(), True)
            yield Misperception(said, [at], size, "concepts", (at, attribute.columns), true)


def _of_relation(
    relation: Relation, slot: int, seen: np.ndarray, true: np.ndarray, is_real: np.ndarray
) -> Iterator[Misperception]:
    sizes = np.abs(seen - true) * (is_real[:, None] & is_real)
    sizes = np.triu(sizes) if relation.symmetric else sizes
    for flat in np.argsort(-sizes, axis=None, kind="stable")[:_MOST_OF_A_KIND].tolist():
        anchor, at = divmod(flat, len(sizes))
        if (size := float(sizes[anchor, at])) > _SLIGHT:
            words = f"{relation_words(relation.name)} object {anchor}"
            said = _flipped(f"object {at}", words, seen[anchor, at], true[anchor, at] > 0.5)
            place = (slot, [anchor, at], [at, anchor]) if relation.symmetric else (slot, anchor, at)
            yield Misperception(said, [at, anchor], size, "relations", place, true[anchor, at])


def _flipped(subject: str, words: str, chance: float, holds: bool) -> str:
    if (chance > 0.5) != holds:
        return (
            f"{subject} is {words} but was not seen to be"
            if holds
            else f"{subject} was wrongly seen as {words}"
        )
    sure = max(chance, 1 - chance)
    return f"{subject} is {'' if holds else 'not '}{words}, which was seen as only {sure:.2f} likely"
