"""What the executor's benchmarks share: the questions, the noisy scenes and the clock."""

import dataclasses
import time

import jax
import numpy as np

import symvqa

SCENES, QUESTIONS = WORKLOAD = "clevr/val/scenes.json", "clevr/val/questions.json"


def load(data):
    """The questions, their crisp scenes, and the scene of each question."""
    questions, scenes = (
        symvqa.read_questions(data / QUESTIONS),
        symvqa.read_scenes(data / SCENES),
    )
    used, index = np.unique(questions.scene_index(scenes), return_inverse=True)
    return questions, scenes[used], index.astype(np.int32)


def noisy(scenes, seed=0):
    """Crisp scenes with attribute logits of 3 * (3 * one_hot + standard normal). All else stays certain."""
    noise = np.random.default_rng(seed).standard_normal(scenes.concepts.shape, np.float32)
    certain = {name: (2 * getattr(scenes, name) - 1) * 1e9 for name in ("existence", "relations")}
    return dataclasses.replace(scenes, concepts=3 * (3 * scenes.concepts + noise), logits=True, **certain)


def random_scenes(count, objects, seed=0):
    """Noisy scenes of any size, with uniform attributes and positions."""
    rng, domain = np.random.default_rng(seed), symvqa.load_domain()
    attributes = {}
    for attribute in domain.attributes[:-1]:
        hot = np.eye(len(attribute.values))[rng.integers(len(attribute.values), size=(count, objects))]
        attributes[attribute.name] = 3 * (3 * hot + rng.standard_normal(hot.shape))
    points = rng.uniform(size=(count, objects, 2))
    relations = {
        name: points[:, None, :, k] < points[:, :, None, k] for k, name in enumerate(("left", "front"))
    }
    return symvqa.Scenes.from_logits(attributes, relations, positions=points)


def seconds(function, budget=1.0):
    """The median time of a call, over at least five after a first one that may compile."""
    jax.block_until_ready(function())
    times = []
    while len(times) < 5 or sum(times) < budget:
        start = time.perf_counter()
        jax.block_until_ready(function())
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def best_times(calls, rounds=10, repeats=5):
    """Each call's least time. They take turns, so that a slow spell of the machine falls on all alike."""
    times = dict.fromkeys(calls, np.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            for _ in range(repeats):
                start = time.perf_counter()
                jax.block_until_ready(call())
                times[name] = min(times[name], time.perf_counter() - start)
    return times
