"""The functions that interfaces.py times, on the files that its commands generate."""

import json
from functools import cache, partial

import jax
import numpy as np

import symvqa
from benchmarks.executor.interface_commands import IMAGES, SCENES
from benchmarks.executor.workload import noisy
from symvqa import evaluation, synthetic


def functions(folder):
    """For each row, what its sizes count, the sizes, and what prepares a call."""

    def holding(count):
        return next(scene for scene in SCENES if 10 * scene >= count)

    @cache
    def questions(count):
        return symvqa.read_questions(folder / f"s{holding(count)}/questions.json").only(range(count))

    @cache
    def scenes(count):
        return symvqa.read_scenes(folder / f"s{count}/scenes.json")

    def batch(count):
        soft = noisy(scenes(holding(count))[: max(1, count // 10)])
        return questions(count).pack("meanfield"), soft, questions(count).scene_index(soft).astype(np.int32)

    def texts(count):
        return [str(program) for program in questions(count).programs]

    def gradient(count, function=symvqa.loss):
        programs, soft, index = batch(count)
        step = jax.jit(jax.grad(lambda *given: function(programs, *given).sum(), allow_int=True))
        return partial(step, soft, symvqa.encode(programs, questions(count).answers), index)

    def boxes(count):
        corners = np.random.default_rng(0).uniform(0, 900, (count, 2))
        return np.hstack([corners, corners + 60])

    def results(count):
        found = [
            {"image_id": at // 10, "category_id": 1 + at % 9, "bbox": [*box[:2], 60, 60], "score": 0.9}
            for at, box in enumerate(boxes(count).tolist())
        ]
        (folder / "results.json").write_text(json.dumps(found))
        return partial(symvqa.read_detections, folder / "results.json")

    def scoring(count):
        def scorer(request):
            ones = jax.numpy.ones
            return ones((count, 10, *request.concepts.shape[1:])), ones((*request.relations.shape, 10, 10))

        return partial(
            jax.jit(partial(symvqa.score_scenes, scorer=scorer)), questions(count).pack("meanfield")
        )

    def answers(count):
        return [str(position % 7) for position in range(count)]

    def modules(count):
        return [[evaluation.ModuleOutput("find", boxes(10), np.linspace(0, 1, 10), boxes(3))]] * count

    def for_all(function, items):
        return lambda: [function(*item) for item in items]

    few, many = (100, 1_000, 10_000), (100, 10_000, 100_000)
    domains = {
        n: {"attributes": {"name": {"values": [f"v{at}" for at in range(n)]}}} for n in (10, 1000, 10_000)
    }
    return {
        "load_domain": ("values", tuple(domains), lambda n: partial(symvqa.load_domain, domains[n])),
        "parse": ("programs", few, lambda n: for_all(symvqa.parse, [(text,) for text in texts(n)])),
        "program_from_nodes": (
            "programs",
            few,
            lambda n: for_all(
                symvqa.program_from_nodes, [(json.loads(bytes(r.program)),) for r in questions(n).records]
            ),
        ),
        "program_from_tokens": (
            "programs",
            few,
            lambda n: for_all(symvqa.program_from_tokens, [("count filter_color[red] scene",)] * n),
        ),
        "read_questions": (
            "questions",
            many,
            lambda n: partial(symvqa.read_questions, folder / f"s{n // 10}/questions.json"),
        ),
        "Questions.pack": ("questions", many, lambda n: questions(n).pack),
        "pack": ("programs", few, lambda n: partial(symvqa.pack, questions(n).programs)),
        "read_scenes": (
            "scenes",
            SCENES,
            lambda n: partial(symvqa.read_scenes, folder / f"s{n}/scenes.json"),
        ),
        "save_scenes": (
            "scenes",
            SCENES,
            lambda n: partial(symvqa.save_scenes, noisy(scenes(n)), folder / "saved.json"),
        ),
        "Scenes.from_logits": (
            "scenes",
            SCENES,
            lambda n: partial(symvqa.Scenes.from_logits, {"color": np.ones((n, 10, 8))}),
        ),
        "score_scenes": ("questions", few, scoring),
        "from_detections": (
            "boxes",
            (10, 100, 1000),
            lambda n: partial(symvqa.from_detections, boxes(n), [0.9] * n, ["dog"] * n),
        ),
        "read_detections": ("boxes", many, results),
        "join_images": ("pairs", SCENES, lambda n: partial(symvqa.join_images, [scenes(n)] * 2)),
        "encode": (
            "answers",
            many,
            lambda n: partial(symvqa.encode, questions(n).pack("meanfield"), questions(n).answers),
        ),
        "execute": ("questions", many, lambda n: partial(symvqa.execute, *batch(n))),
        "execute, sampled": (
            "questions",
            (1, 10, 100),
            lambda n: partial(symvqa.execute, *batch(n), semantics="sampled"),
        ),
        "describe": (
            "questions",
            many,
            lambda n: partial(symvqa.describe, symvqa.execute(*batch(n)), batch(n)[1]),
        ),
        "run": ("texts", few, lambda n: partial(symvqa.run, texts(n), *batch(n)[1:])),
        "log_likelihood": (
            "questions",
            many,
            lambda n: partial(
                symvqa.log_likelihood,
                *batch(n)[:2],
                symvqa.encode(batch(n)[0], questions(n).answers),
                batch(n)[2],
            ),
        ),
        "loss and its gradient": ("questions", many, gradient),
        "trace": (
            "operations",
            (4, 20, 200),
            lambda n: partial(symvqa.trace, "scene" + " | relate(left)" * n, scenes(10)[0]),
        ),
        "load_perception().scenes": (
            "images",
            IMAGES,
            lambda n: partial(symvqa.load_perception().scenes, sorted((folder / f"i{n}/images").iterdir())),
        ),
        "load_parser().parse": (
            "questions",
            few,
            lambda n: partial(symvqa.load_parser().parse, [r.question for r in questions(n).records]),
        ),
        "synthetic.examples": ("scenes", (10, 100, 1000), lambda n: lambda: len(list(synthetic.examples(n)))),
        "are_right": ("answers", many, lambda n: partial(evaluation.are_right, answers(n), answers(n))),
        "calibration_error": (
            "answers",
            many,
            lambda n: partial(evaluation.calibration_error, [0.7] * n, [True] * n),
        ),
        "ood_split": (
            "answers",
            many,
            lambda n: partial(evaluation.ood_split, [str(at % 50) for at in range(n)], answers(n)),
        ),
        "faithfulness": ("modules", few, lambda n: partial(evaluation.faithfulness, modules(n))),
        "attention": ("modules", few, lambda n: partial(evaluation.attention, modules(n))),
    }
