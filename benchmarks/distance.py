"""How far each semantics is from the true answer distribution, on questions with noisy attributes."""

import itertools

import jax
import numpy as np
from tqdm import tqdm
from workload import arguments, load, noisy

import symvqa
from symvqa.evaluation.running import question_type

ACCEPTED, ROUND, MOST_WORLDS = 10_000, 4096, 1_000_000


def sampled_truth(programs, scenes, index):
    """Each question's answers, counted over worlds until enough of them meet its presuppositions."""
    accepted = np.zeros(len(index))
    counts = np.zeros(symvqa.execute(programs, scenes, index).distribution.shape)
    keys = map(jax.random.key, itertools.count())
    for _ in tqdm(range(MOST_WORLDS // ROUND), "rounds", leave=False, disable=None):
        pending = np.flatnonzero(accepted < ACCEPTED)
        size = len(index) if 3 * len(pending) > len(index) else 32
        for part in (pending[start : start + size] for start in range(0, len(pending), size)):
            lanes = np.pad(part, (0, size - len(part)), "edge")
            result = symvqa.execute(
                programs[lanes], scenes, index[lanes], semantics=symvqa.sampled(ROUND), key=next(keys)
            )
            worlds = np.round(np.asarray(result.validity) * ROUND)[: len(part)]
            accepted[part] += worlds
            counts[part] += worlds[:, None] * np.asarray(result.distribution)[: len(part)]
    return counts / np.maximum(accepted, 1)[:, None], accepted


def main():
    questions, crisp, index = load(arguments(__doc__).parse_args().data)
    scenes = noisy(crisp)
    truth, accepted = sampled_truth(questions.pack(), scenes, index)
    print(
        f"{(accepted < ACCEPTED).sum()} of {len(index):,} questions have under {ACCEPTED:,} accepted worlds"
    )
    print(f"{(accepted == 0).sum()} have none, and are left out")
    types = np.array([question_type(each) for each in questions.programs])[accepted > 0]
    for semantics in ("probabilistic", "threshold", "crisp"):
        result = symvqa.execute(questions.pack(semantics), scenes, index)
        found = np.asarray(result.distribution)
        # Whatever a result leaves unassigned, as it does when it has no answer, counts against it.
        distances = (1 - np.minimum(found, truth).sum(1))[accepted > 0]
        by_type = ", ".join(f"{kind} {distances[types == kind].mean():.4f}" for kind in np.unique(types))
        right = np.mean([a == b for a, b in zip(result.answers(), questions.answers, strict=True)])
        print(f"{semantics}: mean total variation {distances.mean():.4f} ({by_type}); accuracy {right:.2%}")


if __name__ == "__main__":
    main()
