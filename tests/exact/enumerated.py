"""The oracle: the reference interpreter on every world of a small scene, with weights as facts."""

import dataclasses
import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import symvqa
from symvqa.evaluation.enumeration import worlds
from symvqa.language.answers import answer_text
from symvqa.language.ir import Type
from symvqa.language.operations import named_slots
from symvqa.language.reference import Reference
from tests.toys import GAMES, TOYS, random_arrays


class Truth(NamedTuple):
    """`joint` has P(answer and presuppositions) for each answer. That of a Set is a frozenset."""

    joint: dict
    validity: float

    def distribution(self, program):
        found = defaultdict(float)
        for answer, weight in self.joint.items():
            for name in answer if program.type is Type.SET else [answer]:
                found[name] += weight / self.validity
        return found


def truth(program, scene):
    reference, joint = Reference(program), defaultdict(float)
    for world, weight in worlds(scene):
        outcome = reference(world)
        for answer, share in outcome.distribution.items():
            name = answer if program.type in (Type.SET, Type.OBJECT) else answer_text(answer)
            joint[name] += weight * outcome.validity * share
    return Truth(dict(joint), sum(joint.values()))


def doubtful_arrays(program, seed, objects=3, facts=9):
    """A crisp scene in which some of the facts that a program reads have two outcomes, at 0.3 to 0.7.

    It gives the arguments of `Scenes.from_probabilities`, and each such fact's array and two places.
    """
    rng, named = np.random.default_rng(seed), named_slots(program)
    domain = program.domain
    arrays = random_arrays(seed, 1, objects, domain=domain)
    arrays = {
        k: {n: a[0].copy() for n, a in v.items()} if isinstance(v, dict) else v[0].copy()
        for k, v in arrays.items()
    }
    arrays["mask"][:] = True
    places = [(arrays["existence"], (index,), None) for index in range(objects)]
    for attribute, index in itertools.product(domain.attributes, range(objects)):
        rows = arrays["attributes"][attribute.name]
        if attribute.numeric:
            continue
        if attribute.index in named and attribute.exclusive:
            places += [(rows, *((index, value) for value in rng.choice(rows.shape[1], 2, replace=False)))]
        elif attribute.index in named:
            places += [(rows, (index, value), None) for value in range(rows.shape[1])]
    for relation, pair in itertools.product(domain.relations, itertools.permutations(range(objects), 2)):
        if relation.symmetric and pair[0] > pair[1]:
            continue
        if len(domain.attributes) + relation.index in named and (relation.name != "on" or rng.random() < 0.4):
            places.append((arrays["relations"][relation.name], pair, None))
    chosen = [places[at] for at in rng.permutation(len(places))[:facts]]
    for array, place, other in chosen:
        if other:
            array[place[0]] = 0
        array[place] = rng.uniform(0.3, 0.7)
        if other:
            array[other] = 1 - array[place]
    return arrays, chosen


def scene_of(arrays):
    return symvqa.Scenes.from_probabilities(**arrays, domain=GAMES if "picture" in arrays else TOYS)


def assert_close(found, wanted, tolerance=1e-5):
    for name in found.keys() | wanted.keys():
        assert math.isclose(found.get(name, 0), wanted.get(name, 0), abs_tol=tolerance), (name, found, wanted)


def assert_true(answer, program, true):
    assert (answer.method, answer.error) == ("exact", 0)
    assert math.isclose(answer.validity, true.validity, abs_tol=1e-5), dataclasses.asdict(answer)
    assert (answer.status == "ok") == (true.validity > 0)
    if true.validity:
        assert_close(answer.distribution, true.distribution(program))
        assert answer.distribution.keys() <= true.distribution(program).keys()
        given = frozenset(answer.answer) if program.type is Type.SET else answer.answer
        assert math.isclose(answer.probability, true.joint.get(given, 0) / true.validity, abs_tol=1e-5)
