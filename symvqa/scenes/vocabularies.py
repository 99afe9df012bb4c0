"""Scenes and programs whose open domains have different words."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symvqa.language.domain import UNLISTED, Attribute, Concept, Domain, named_slot
from symvqa.language.errors import InputError, did_you_mean, listing
from symvqa.language.opening import are_akin, unlisted_words
from symvqa.language.program import Program
from symvqa.scenes.numbers import IMPOSSIBLE, namespace
from symvqa.scenes.scenes import Scenes


def check_words(program: Program, scene: Scenes) -> None:
    """Refuses a program that has words of which a single scene can say nothing, and names them."""
    domain = scene.domain
    words = unlisted_words(program.over(domain).root, domain) if domain.open else []
    if words and not scene.knows.attributes[domain.find(Attribute, UNLISTED).index]:
        hint = did_you_mean(words[0], domain.names.keys() - {words[0]})
        raise InputError(
            f"the program needs {listing(f'`{word}`' for word in words)}, of which the scenes say nothing; "
            f'{hint + " Or, " if hint else ""}if their file lists all that holds, give it "complete": true'
        )


def scenes_over(scenes: Scenes, domain: Domain) -> Scenes:
    """Scenes with the columns of programs that were packed apart from them, if their domains are akin.

    Unless the scenes list everything, a word that they lack leaves its whole attribute or relation unknown.
    """
    source = scenes.domain
    if source == domain:
        return scenes
    if not (source.open and are_akin(source, domain)):
        raise InputError(
            f"the programs are over the domain `{domain.name}` and the scenes over another, `{source.name}`"
        )
    clash = InputError(f"these scenes have words of their own in `{source.name}`; pack over `scenes.domain`")
    if [attribute.name for attribute in source.attributes] != [
        attribute.name for attribute in domain.attributes
    ]:
        raise clash
    columns, slots = [], []
    for theirs, wanted in zip(source.attributes, domain.attributes, strict=True):
        places = {name: theirs.column + at for at, name in enumerate(theirs.outcomes)}
        lacking = [name for name in wanted.outcomes if name not in places]
        # Leaving out an exclusive value would change the others' meaning.
        if (theirs.exclusive and places.keys() - set(wanted.outcomes)) or any(
            isinstance(meaning, Concept) and meaning.attribute is not source.sort
            for name in lacking
            for meaning in source.meanings(name)
        ):
            raise clash
        columns += [places.get(name, -1) for name in wanted.outcomes]
        slots.append(source.find(Attribute, UNLISTED).index if lacking else theirs.index)
    stored = {relation.name: relation for relation in source.relations}
    relations = [stored.get(relation.name, stored[UNLISTED]) for relation in domain.relations]
    indices = np.array([relation.index for relation in relations], np.int32)
    slots += [named_slot(source, relation) for relation in (*relations, None)]
    if scenes.modules is not None:
        raise clash
    there, never = np.array(columns) >= 0, IMPOSSIBLE if scenes.logits else 0.0
    known = scenes.known[..., np.array(slots)]
    itself = scenes.known[..., np.array([*range(len(source.attributes)), *slots[len(source.attributes) :]])]
    return replace(
        scenes,
        domain=domain,
        concepts=namespace(scenes.concepts).where(there, scenes.concepts[..., np.array(columns)], never),
        known=known & itself,
        relations=scenes.relations[..., indices, :, :] if scenes.relation_slots is None else scenes.relations,
        relation_slots=None if scenes.relation_slots is None else scenes.relation_slots[..., indices],
    )
