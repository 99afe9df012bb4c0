"""Scenes and programs whose open domains have different words."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symvqa.language.domain import UNLISTED, Attribute, Concept, Domain, named_slot
from symvqa.language.errors import InputError, did_you_mean, listing
from symvqa.language.ir import Program
from symvqa.language.opening import are_akin, unlisted_words
from symvqa.scenes.numbers import IMPOSSIBLE, namespace
from symvqa.scenes.scenes import Scenes


def check_words(program: Program, scene: Scenes) -> None:
    """Refuses a program that has words of which a single scene can say nothing, and names them."""
    domain = scene.domain
    words = unlisted_words(program.over(domain)) if domain.open else []
    if words and not scene.known[domain.find(Attribute, UNLISTED).index]:
        hint = did_you_mean(words[0], domain.names.keys() - {words[0]})
        raise InputError(
            f"the program needs {listing(f'`{each}`' for each in words)}, of which the scenes say nothing; "
            f'{hint + " Or, " if hint else ""}if their file lists all that holds, give it "complete": true'
        )


def scenes_over(scenes: Scenes, domain: Domain) -> Scenes:
    """Scenes with the columns of programs that were packed apart from them, if their domains are akin.

    Unless the scenes list everything, a word that they lack leaves its whole attribute or relation unknown.
    """
    own = scenes.domain
    if own == domain:
        return scenes
    if not (own.open and are_akin(own, domain)):
        raise InputError(
            f"the programs are over the domain `{domain.name}` and the scenes over another, `{own.name}`"
        )
    clash = InputError(f"these scenes have words of their own in `{own.name}`; pack over `scenes.domain`")
    if [each.name for each in own.attributes] != [each.name for each in domain.attributes]:
        raise clash
    columns, slots = [], []
    for theirs, wanted in zip(own.attributes, domain.attributes, strict=True):
        places = {name: theirs.column + at for at, name in enumerate(theirs.outcomes)}
        lacking = [name for name in wanted.outcomes if name not in places]
        # Leaving out an exclusive value would change the others' meaning.
        if (theirs.exclusive and places.keys() - set(wanted.outcomes)) or any(
            isinstance(each, Concept) and each.attribute is not own.sort
            for name in lacking
            for each in own.meanings(name)
        ):
            raise clash
        columns += [places.get(name, -1) for name in wanted.outcomes]
        slots.append(own.find(Attribute, UNLISTED).index if lacking else theirs.index)
    stored = {each.name: each for each in own.relations}
    relations = [stored.get(each.name, stored[UNLISTED]) for each in domain.relations]
    indices = np.array([each.index for each in relations], np.int32)
    slots += [named_slot(own, each) for each in (*relations, None)]
    if scenes.modules is not None:
        raise clash
    there, never = np.array(columns) >= 0, IMPOSSIBLE if scenes.logits else 0.0
    known = scenes.known[..., np.array(slots)]
    itself = scenes.known[..., np.array([*range(len(own.attributes)), *slots[len(own.attributes) :]])]
    return replace(
        scenes,
        domain=domain,
        concepts=namespace(scenes.concepts).where(there, scenes.concepts[..., np.array(columns)], never),
        known=known & itself,
        relations=scenes.relations[..., indices, :, :] if scenes.relation_slots is None else scenes.relations,
        relation_slots=None if scenes.relation_slots is None else scenes.relation_slots[..., indices],
    )
