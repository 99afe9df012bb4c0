"""NLVR2: how many of its programs run, and `eval` checked by the reference interpreter.

    python -m benchmarks.data.nlvr2 programs --data DIR
    python -m benchmarks.data.nlvr2 eval [SENTENCES] --data DIR

No scenes are public, so each dev sentence gets a random crisp one, with its own phrases and some others.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import symvqa
from benchmarks.command_line import Options
from benchmarks.data.gqa import timed
from symvqa.datasets.nlvr2.modules import read_modules
from symvqa.datasets.nlvr2.questions import with_programs
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.evaluation.crisp_scenes import crisp_scenes
from symvqa.language.reference import Reference

TABLE, DEV = "nlvr2/all_annotations_round4.tsv", "nlvr2/dev.json"
OBJECTS = 8


def programs(data):
    table = symvqa.read_questions(data / TABLE, "nlvr2")
    problems = timed("translate", table.problems)
    packed = timed("type-check, lower and pack", table.translated().pack)
    print(f"{len(packed):,} of {len(table):,} programs ({len(packed) / len(table):.1%}); the rest:")
    for cause, count in Counter(problems.values()).most_common():
        print(f"{count:>5}  {cause}")


def read_dev(data, domain, count):
    (dev,) = with_programs([symvqa.read_questions(data / name, domain) for name in (TABLE, DEV)])
    return dev.only(range(min(count, len(dev))))


def write_scenes(data, path, count):
    rng, scenes, earlier = random.Random(0), [], []

    def image(phrases, relations):
        size = rng.randint(OBJECTS // 2, OBJECTS)
        return {
            "objects": [
                {"phrases": [phrase for phrase in phrases if rng.random() < 0.4]} for _ in range(size)
            ],
            "relationships": {
                name: [[j for j in range(size) if j != i and rng.random() < 0.2] for i in range(size)]
                for name in relations
            },
        }

    for record in read_dev(data, "nlvr2", count).translated().records:
        modules = [
            module
            for module in read_modules(record.annotation.text, record.annotation.tokens)
            if module.phrase
        ]
        said = sorted({module.phrase for module in modules if module.name in ("find", "filter", "project")})
        relations = sorted(
            {"part of", "related to"} | {m.phrase for m in modules if m.name == "with_relation"}
        )
        earlier += said
        phrases = said + rng.sample(earlier, min(4, len(earlier)))
        scenes.append({"identifier": record.identifier, "images": [image(phrases, relations) for _ in "lr"]})
    path.write_text(json.dumps({"complete": True, "scenes": scenes}))


def compare(data, path, count):
    scenes = timed("read the scenes", lambda: SceneFile(path, "nlvr2"))
    dev = timed("read and translate the programs", lambda: read_dev(data, scenes.domain, count).translated())
    domain = scenes.domain
    print(f"{len(dev):,} sentences, {len(domain.outcomes):,} concepts, {len(domain.relations):,} relations")
    for name in ("evaluate", "evaluate again"):
        report = timed(name, lambda: evaluate([dev], scenes))

    def reference():
        index, answers = dev.scene_index(scenes.images).tolist(), []
        for at, scene in enumerate(index):
            (world,) = crisp_scenes(scenes.scenes([scene]))
            answers.append("yes" if Reference(dev.program(at))(world).answer else "no")
        return answers

    truths = reference()
    same = sum(given == truth for given, truth in zip(report.predictions, truths, strict=True))
    print(f"{same:,} answers are the reference's, and {truths.count('yes'):,} are yes")


def main():
    parser = Options(__doc__, [TABLE, DEV])
    parser.add_argument("task", nargs="?", choices=["programs", "eval"], default="eval")
    parser.add_argument("sentences", nargs="?", type=int, default=sys.maxsize)
    given = parser.parse_args()
    if given.task == "programs":
        programs(given.data)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_scenes(given.data, Path(folder, "scenes.json"), given.sentences)
        compare(given.data, Path(folder, "scenes.json"), given.sentences)


if __name__ == "__main__":
    main()
