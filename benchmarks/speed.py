"""The executor beside the reference interpreter, in one run."""

import dataclasses
import itertools
import json
import time

import jax
import numpy as np
from workload import arguments, hardware, load, noisy, seconds

import symvqa
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.reference import Reference
from symvqa.vector.lowering.lower import lower
from symvqa.vector.programs import pack_lowered

PUBLISHED_CRISP = 130_000
"""Questions a second of NS-VQA's executor on two cores. The baseline is no less."""


def reference_rate(folder, questions):
    records = json.loads((folder / "scenes.json").read_text())["scenes"]
    index = questions.scene_index(symvqa.read_scenes(records))
    scenes = [CrispScene.from_record(record, questions.domain) for record in records]
    pairs = [(Reference(program), scenes[at]) for program, at in zip(questions.programs, index, strict=True)]
    return len(pairs) / seconds(lambda: sum(1 for run, scene in pairs if run(scene)))


@jax.jit
def loss_and_gradient(logits, programs, scenes, targets, index):
    def loss(logits):
        return symvqa.loss(programs, dataclasses.replace(scenes, concepts=logits), targets, index)

    return jax.value_and_grad(loss)(logits)


def batched(programs, scenes, targets, index, baseline):
    for size in (256, 1024, len(programs)):
        parts = [slice(start, start + size) for start in range(0, len(programs) - size + 1, size)]
        # A batch has the scenes of its own questions, as in training.
        room = max(len(np.unique(index[part])) for part in parts)
        batches = []
        for part in parts:
            used, places = np.unique(index[part], return_inverse=True)
            own = scenes[np.pad(used, (0, room - len(used)), "edge")]
            batches.append((programs[part], own, targets[part], jax.device_put(places)))
        for name, call in (
            ("forward", lambda p, s, _, i: symvqa.execute(p, s, i)),
            ("forward and backward", lambda p, s, t, i: loss_and_gradient(s.concepts, p, s, t, i)),
        ):
            start = time.perf_counter()
            jax.block_until_ready(call(*batches[0]))
            first = time.perf_counter() - start
            rate = (
                size
                * len(parts)
                / seconds(lambda call=call, batches=batches: [call(*each) for each in batches], 3)
            )
            print(f"{name}, {size:,} at once: {rate:,.0f}/s, {rate / baseline:.1f}x ({first:.0f} s at first)")


def single(questions, programs, scenes, index):
    pairs = itertools.cycle([(programs[at], scenes[index[at]]) for at in range(50)])
    print(f"one warm question: {seconds(lambda: symvqa.execute(*next(pairs)).distribution) * 1e6:.0f} us")
    texts = {str(program): scenes[at] for program, at in zip(questions.programs[:1000], index, strict=False)}
    # Nodes that are still alive would be found already built.
    del questions.programs
    symvqa.run("scene", scenes[0])
    times = []
    for text, scene in texts.items():
        start = time.perf_counter()
        symvqa.run(text, scene)
        times.append((time.perf_counter() - start) * 1e3)
    print(f"new text to its answer: median {np.median(times):.2f} ms, mean {np.mean(times):.2f} ms")


def main():
    folder = arguments(__doc__).parse_args().data
    questions, crisp, index = load(folder)
    count, scenes = len(questions), noisy(crisp).anonymous()
    print(f"{count:,} questions on {len(scenes)} scenes; {hardware()}")
    own = reference_rate(folder, questions)
    baseline = max(own, PUBLISHED_CRISP)
    print(f"reference: {own:,.0f}/s; baseline: {baseline:,.0f}/s")

    programs, lowered = questions.pack(), [lower(each) for each in questions.programs]
    for name, call in (
        ("lowering", lambda: len([lower(each) for each in questions.programs])),
        ("packing", lambda: pack_lowered(lowered, questions.domain, programs.semantics)),
        ("a file's JSON to packed programs, in bulk", questions.pack),
    ):
        print(f"{name}: {count / seconds(call):,.0f}/s")
    del lowered
    single(questions, programs, scenes, index)
    batched(programs, scenes, symvqa.encode(programs, questions.answers), index, baseline)


if __name__ == "__main__":
    main()
