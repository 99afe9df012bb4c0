"""Under `meanfield`, each operation's time at two sizes and its distance from the truth, and chains."""

import numpy as np

import symvqa
from benchmarks.command_line import Options
from benchmarks.executor.workload import random_scenes, seconds

PROGRAMS = {
    "count": "select(red) | count",
    "compared counts": "count(select(red)) > count(select(cube))",
    "unique, query": "the(cube) | query(color)",
    "relate": "the(cube) | relate(left) | filter(red) | count",
    "relate a set": "select(cube) | relate(left) | filter(red) | count",
    "same": "the(cube) | same(color) | count",
    "same of a set": "select(cube) | same(color) | count",
    "pick": "select(cube) | pick | query(color)",
    "shared pick": "select(cube) | pick | relate(left) | count",
    "where": "select(cube) | where(x => exist(relate(x, left) | filter(red))) | count",
    "nested where": "select(cube) | where(x => exist(relate(x, left) | where(y => alike(x, y, color))))",
    "most": "select(cube) | leftmost | query(color)",
    "most, by an order": "select(cube) | most(warmer) | query(color)",
    "nearest": "nearest(select(red), the(cube))",
    "distinct": "distinct(select(cube), color)",
    "repeated": "repeated(select(cube), color)",
    "commonest": "commonest(scene, color)",
    "rarest": "rarest(scene, color)",
    "which": "which(red: exist(select(red, cube)), blue: exist(select(blue)))",
    "choose": "choose(the(cube), red, blue)",
}
SMALL = symvqa.load_domain(
    {
        "attributes": {
            "color": {"values": ["red", "blue", "green"], "order": {"less": "cooler", "more": "warmer"}},
            "shape": {"values": ["cube", "sphere"]},
        },
        "relations": {"left": {"converse": "right"}},
    }
)


def microseconds(text, objects, batch):
    programs, scenes = (
        symvqa.pack([text.replace("warmer", "larger")] * batch, semantics="meanfield").specialised(),
        random_scenes(max(1, batch // 10), objects),
    )
    index = np.arange(batch) % len(scenes)
    return seconds(lambda: symvqa.execute(programs, scenes, index), 0.5) / batch * 1e6


def distances(sharpness, count=20, objects=4):
    """By program, the mean distance over scenes of noisy attributes, weighted by the true validity."""
    rng, totals = np.random.default_rng(0), np.zeros((len(PROGRAMS), 2))
    programs = [symvqa.parse(text, SMALL) for text in PROGRAMS.values()]
    for _ in range(count):
        logits = {}
        for attribute in SMALL.attributes[:-1]:
            hot = np.eye(len(attribute.values))[rng.integers(len(attribute.values), size=objects)]
            logits[attribute.name] = sharpness * (sharpness * hot + rng.standard_normal(hot.shape))
        points = rng.uniform(size=(objects, 2))
        scene = symvqa.Scenes.from_logits(
            logits, {"left": points[None, :, 0] < points[:, None, 0]}, positions=points, domain=SMALL
        )
        truths, found = (
            symvqa.run(programs, scene, semantics=name, min_validity=0)
            for name in ("probabilistic", "meanfield")
        )
        for row, truth, answer in zip(totals, truths, found, strict=True):
            outcomes = truth.distribution.keys() | answer.distribution.keys()
            apart = sum(
                abs(truth.distribution.get(at, 0) - answer.distribution.get(at, 0)) for at in outcomes
            )
            row += truth.validity * apart / 2, truth.validity
    return totals[:, 0] / totals[:, 1]


def main():
    Options(__doc__).parse_args()
    print("| operation | us at 10 objects | us at 100 | distance, sharp scenes | distance, vague scenes |")
    for (name, text), sharp, vague in zip(PROGRAMS.items(), distances(3), distances(1), strict=True):
        loops = text.count("where") + (name == "shared pick")
        times = microseconds(text, 10, 2000 // 4**loops), microseconds(text, 100, 200 // 10**loops)
        print(f"| {name} | {times[0]:,.2f} | {times[1]:,.1f} | {sharp:.4f} | {vague:.4f} |", flush=True)
    for hops in (4, 40, 400):
        text = "the(cube)" + " | relate(left) | filter(red) | unique" * hops + " | query(color)"
        print(f"a chain of {hops} hops at 10 objects: {microseconds(text, 10, 1000):.1f} us")


if __name__ == "__main__":
    main()
