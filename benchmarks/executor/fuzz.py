"""Feeds every reader damaged copies of good files, and lists each kind of fault with a file that shows it.

    python -m benchmarks.executor.fuzz [--data DIR] [--cases DIR] [--seconds 600] [--seed 0] [TARGET...]

A fault is any exception but `InputError` and `OSError`, a warning, or a reading that takes over five seconds.
Without --data and --cases, it leaves out the readers whose good files are there.
"""

import json
import random
import re
import shutil
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import symvqa
from benchmarks.command_line import ROOT, Options, can_include, stop
from symvqa.cli.notepad import Notepad
from symvqa.datasets.gqa.metrics import read_choices
from symvqa.datasets.inputs.images import read_picture
from symvqa.datasets.nlvr2.gold_boxes import read_gold_boxes
from symvqa.datasets.predictions import read_contrast_sets, read_predictions
from symvqa.datasets.scene_files import SceneFile
from symvqa.inference.packing import pack_on_host
from symvqa.inference.semantics import SEMANTICS
from symvqa.language.text import decode
from symvqa.models.perception import architecture
from symvqa.models.saving import describe_model
from symvqa.training.config import read_config

FIXTURES = ROOT / "tests" / "fixtures" / "format1"
SLOW = 5
NEEDS = (
    "clevr/train/questions.json",
    "gqa/model_written/questions.json",
    "gqa/model_written/sceneGraphs.json",
    "gqa/testdev_programs_gsvqa.csv",
    "superclevr/questions_part.json",
    "superclevr/3d",
    "nlvr2/all_annotations_round4.tsv",
    "nlvr2/nlvr2_dev_box_annotations.csv",
)
VEHICLE_PROGRAMS = [
    "select(car, red) | count",
    "select(part, door) | count",
    "the(blue and wheel) | owner | query(shape)",
    'the("school bus") | relate(occluding) | unique | query(pose)',
    "the(jet) | parts | filter(occluded) | unique | query(name)",
]
VEHICLE_SCENE = {
    "scenes": [
        {
            "objects": [
                {
                    "shape": {"school": 0.7, "double": 0.3},
                    "color": "red",
                    "size": "large",
                    "material": "metal",
                    "confidence": 0.9,
                    "pose_degree": {"270": 0.8, "90": 0.2},
                    "parts": {
                        "roof": {"color": {"blue": 0.6, "cyan": 0.4}, "material": "rubber", "confidence": 0.8}
                    },
                },
                {
                    "shape": "jet",
                    "color": "gray",
                    "size": "small",
                    "material": "metal",
                    "pose": {"left_pose": 0.9, "None": 0.1},
                },
            ],
            "relationships": {"left": [{"1": 0.8}, []], "front": [[1], []]},
            "occlusion": {
                "0": {"obj": [{"0": 0.2, "1": 0.8}, "", "True", {"1": 0.9}], "roof": [2, "", "True", "1"]}
            },
        }
    ]
}

VALUES = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    1e39,
    10**30,
    float("nan"),
    "",
    " ",
    "none",
    "0",
    "-1",
    "a.b",
    'q"q',
    "\0",
]
VALUES += ["é", "\ud800", "²", "x" * 3000, [], {}, [[]], [None], [0, 0], ["a"], {"": 1}, {"a": {}}, [1e9] * 4]
PIECES = [
    *"()[]{},.:;|=<>-+#\"'\\\n\t\r\0 *",
    "=>",
    "==",
    "->",
    "not ",
    "def ",
    "let ",
    "weight=",
    "1e9",
    "9" * 5000,
]
PIECES += [
    "é",
    "\ufeff",
    "\u2028",
    "²",
    "٣",
    "nan",
    "-1",
    "0",
    "true",
    "[]",
    "{}",
    '""',
    "(" * 300,
    "[" * 2000,
]


def damaged_value(rng, value, spare):
    """One part of a JSON value is replaced, dropped, renamed or repeated."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(VALUES if rng.random() < 0.6 else spare)
    value, chance = value.copy(), rng.random()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance > 0.15:
        value[key] = damaged_value(rng, value[key], spare)
    elif isinstance(value, list):
        value[key : key + 1] = value[key : key + 1] * rng.choice([0, 2])
    elif (old := value.pop(key)) is not None and chance > 0.07:
        value[rng.choice([value for value in (*spare, *VALUES) if isinstance(value, str)])] = old
    return value


def parts(value):
    children = (
        [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    )
    return [value, *(part for child in children for part in parts(child))]


def damaged_text(rng, text):
    words = re.findall(r'"[^"\n]*"|\w+|\s+|.', text)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, chance = rng.randrange(len(words) + 1), rng.random()
        # A word of the same kind keeps the text readable, so that it gets past the first checks.
        kind = words[at][0] if at < len(words) else "a"
        alike = [w for w in words if w[0] == kind or (w[0].isalnum() and kind.isalnum())] or PIECES
        new = rng.choice(alike if chance < 0.6 else PIECES)
        words[at : at + rng.choice([0, 1, 1, 1, 1, 5])] = [new] * (chance < 0.9)
    return "".join(words)


def damaged(rng, seed):
    if isinstance(seed, dict | list):
        if rng.random() < 0.85:
            for _ in range(rng.choice([1, 1, 2, 3])):
                seed = damaged_value(rng, seed, parts(seed))
            return json.dumps(seed).encode()
        seed = json.dumps(seed)
    if isinstance(seed, str) and rng.random() < 0.95:
        return damaged_text(rng, seed).encode()
    content = bytearray(seed.encode() if isinstance(seed, str) else seed)
    content[min(rng.randrange(len(content)), rng.randrange(len(content)))] = rng.randrange(256)
    return bytes(content[: rng.choice([None, None, rng.randrange(len(content))])])


def program(domain):
    def read(path):
        parsed = symvqa.parse(decode(path.read_bytes()), domain)
        assert symvqa.parse(str(parsed), parsed.domain) == parsed
        for name in ("probabilistic", "threshold", "minmax"):
            pack_on_host([parsed], SEMANTICS[name])

    return read


def entries(path):
    notepad = Notepad(symvqa.load_domain())
    for line in decode(path.read_bytes()).splitlines():
        notepad.enter(line)


def domain_file(path):
    domain = symvqa.load_domain(path)
    assert symvqa.load_domain(domain.tables).has_the_facts_of(domain)
    pack_on_host([symvqa.parse("count(scene)", domain)], SEMANTICS["probabilistic"])


def scenes(domain):
    def read(path):
        file = SceneFile(path, domain)
        made = file.scenes(range(len(file.records)))
        assert all(
            ((numbers >= 0) & (numbers <= 1)).all()
            for numbers in (made.existence, made.concepts, made.relations)
        )

    return read


def questions(domain):
    def read(path):
        file = symvqa.read_questions(path, domain)
        file = file.only([at for at, record in enumerate(file.records) if record.has_program])
        file.packer().pack(np.arange(len(file)))

    return read


def loaded(path):
    return json.loads(path.read_text())


def some(path, key, count=2):
    return [{key: [record]} for record in loaded(path)[key][:: len(loaded(path)[key]) // count or 1]]


def head(path, lines):
    return "".join(path.read_text().splitlines(keepends=True)[:lines])


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def bundled_targets():
    """For each name, a file name, what reads it, and good contents."""

    texts = [question["program_text"] for question in loaded(ROOT / "examples/questions.json")["questions"]]
    texts += [program for block in blocks("language.md", "svq") for program in block.split("\n\n")]
    asked = [symvqa.read_questions(FIXTURES / "data/questions.json").only([0, 1])]
    domains = [
        ROOT / "symvqa/domains/clevr.toml",
        ROOT / "symvqa/domains/nlvr2.toml",
        ROOT / "examples/own_domain/shelves.toml",
    ]
    open_words = [
        'select(dog, "wet fur") | relate(left) | pick | query(name) == gizmo',
        "the(man) | same(color) | count",
    ]
    return {
        "programs": ("a.svq", program("clevr"), texts),
        "gqa programs": ("a.svq", program("gqa"), open_words),
        "superclevr programs": (
            "a.svq",
            program("superclevr"),
            VEHICLE_PROGRAMS,
        ),
        "repl entries": (
            "a.svq",
            entries,
            [path.read_text() for path in (ROOT / "examples/programs").iterdir()],
        ),
        "domains": ("a.toml", domain_file, [*blocks("domains.md", "toml"), *map(Path.read_text, domains)]),
        "configs": ("a.toml", read_config, [path.read_text() for path in (ROOT / "recipes").glob("*.toml")]),
        "models": (
            "model.json",
            lambda path: describe_model(path.parent, architecture.KIND, architecture.SavedArchitecture),
            [loaded(FIXTURES / "perception/model.json")],
        ),
        "scenes": (
            "a.json",
            scenes("clevr"),
            [
                loaded(ROOT / "examples/scene.json"),
                loaded(FIXTURES / "saved_scenes.json"),
                *some(FIXTURES / "data/scenes.json", "scenes"),
            ],
        ),
        "detections": ("a.json", scenes("coco"), [loaded(ROOT / "examples/detections.json")]),
        "labels": ("a.txt", scenes("coco"), ["16 0.25 0.4 0.2 0.3 0.9\n0 0.1 0.1 0.5 0.1 0.3 0.6 0.8\n"]),
        "superclevr scenes": (
            "a.json",
            scenes("superclevr"),
            [VEHICLE_SCENE],
        ),
        "nlvr2 scenes": ("a.json", scenes("nlvr2"), [loaded(ROOT / "examples/pair.json")]),
        "predictions": (
            "a.txt",
            lambda path: read_predictions(path, asked),
            [
                "red\n[0, 2]\n",
                "id,prediction,confidence\n0,red,0.5\n",
                [{"questionId": "1", "prediction": "no", "confidence": 1}],
            ],
        ),
        "contrast sets": ("a.json", lambda path: read_contrast_sets(path, asked), [[["0", "1"]]]),
        "choices": ("a.json", read_choices, [{"1": {"valid": ["red"], "plausible": ["red"]}}]),
        "images": (
            "a.png",
            lambda path: read_picture(path, (96, 64)),
            [next((FIXTURES / "data/images").iterdir()).read_bytes()],
        ),
    }


def targets_of_data(data):
    """The same, from the files of `--data`."""
    gqa, other = loaded(data / "gqa/model_written/questions.json"), data / "superclevr"
    graphs = sorted(
        loaded(data / "gqa/model_written/sceneGraphs.json").items(), key=lambda entry: len(str(entry))
    )
    table = (data / "nlvr2/all_annotations_round4.tsv").read_text()
    rows = re.split(r"(?<=\t\d\n)", table[table.index("\n") + 1 :])
    return {
        "gqa graphs": ("a.json", scenes("gqa"), [dict([graph]) for graph in graphs[:4]]),
        "questions": (
            "a.json",
            questions("clevr"),
            some(data / "clevr/train/questions.json", "questions", 40),
        ),
        "gqa questions": ("a.json", questions("gqa"), [dict([item]) for item in gqa.items()]),
        "gqa tables": ("a.csv", questions("gqa"), [head(data / "gqa/testdev_programs_gsvqa.csv", 3)]),
        "superclevr questions": (
            "a.json",
            questions("superclevr"),
            [
                content
                for path in (other / "questions_part.json", *other.glob("3d/q*"))
                for content in some(path, "questions", 5)
            ],
        ),
        "nlvr2 tables": (
            "a.tsv",
            questions("nlvr2"),
            [table[: table.index("\n") + 1] + row for row in rows[::200]],
        ),
        "gold boxes": ("a.csv", read_gold_boxes, [head(data / "nlvr2/nlvr2_dev_box_annotations.csv", 5)]),
    }


def targets_of_cases(cases):
    """The same, from the files of `--cases`."""

    def brought(*names):
        return [loaded(cases / "formats" / name) for name in names]

    return {
        "annotations": (
            "a.json",
            scenes("coco"),
            brought("coco-annotations/instances.json", "coco-segm-results/results.json"),
        ),
        "ultralytics": ("a.json", scenes("coco"), brought("yolo-formats/result.json")),
        "visual genome": ("a.json", scenes("gqa"), brought("../wrong/visual-genome/graphs.json")),
        "forks": ("a.json", scenes("clevr"), brought("fork-boxes/scenes.json")),
        "refplus scenes": ("a.json", scenes("refplus"), brought("refplus/scenes.json")),
        "expressions": (
            "a.json",
            questions("refplus"),
            brought("refplus/refexps.json", "refplus/ordinal.json", "clevr-math/questions.json"),
        ),
    }


def too_slow(*_):
    raise RuntimeError(f"over {SLOW} s")


def main():
    parser = Options(__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "fuzz")
    parser.add_argument(
        "--cases", type=Path, metavar="DIR", help="samples of other tools' formats (NOT public)"
    )
    given, targets = parser.parse_args(), bundled_targets()
    if can_include("the readers of public data sets", given.data, NEEDS):
        targets |= targets_of_data(given.data)
    if given.cases:
        targets |= targets_of_cases(given.cases)
    else:
        print("left out: the readers of other tools' formats, for want of --cases", file=sys.stderr)
    if unknown := set(given.targets) - targets.keys():
        stop(f"there is no target {', '.join(unknown)}; choose from {', '.join(targets)}")
    chosen = {name: target for name, target in targets.items() if name in given.targets or not given.targets}
    rng, spent, tried, accepted, faults = (
        random.Random(given.seed),
        Counter(),
        Counter(),
        Counter(),
        Counter(),
    )
    (given.out / "scratch").mkdir(parents=True, exist_ok=True)
    shutil.copy(FIXTURES / "perception/weights.safetensors", given.out / "scratch")
    warnings.simplefilter("error")
    signal.signal(signal.SIGVTALRM, too_slow)
    while spent.total() < given.seconds:
        name = min(chosen, key=spent.__getitem__)
        file, read, seeds = chosen[name]
        start, path = time.process_time(), given.out / "scratch" / file
        path.write_bytes(damaged(rng, rng.choice(seeds)))
        signal.setitimer(signal.ITIMER_VIRTUAL, SLOW)
        try:
            read(path)
            accepted[name] += 1
        except (symvqa.InputError, OSError):
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            innermost = next(frame for frame in reversed(frames) if frame.filename.startswith(str(ROOT)))
            kind = (
                f"{type(error).__name__} at {Path(innermost.filename).relative_to(ROOT)}:{innermost.lineno}"
            )
            if kind not in faults:
                kept = shutil.copy(path, given.out / f"{len(faults)}-{file}")
                print(f"{name}: {kind}: {str(error)[:100]!a} ({kept})", flush=True)
            faults[kind] += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        tried[name] += 1
        spent[name] += time.process_time() - start
    for name in chosen:
        print(f"{name:<22}{tried[name]:>9,} files, {accepted[name] / tried[name]:.0%} accepted")
    print(f"{tried.total():,} files, {faults.total():,} faults of {len(faults)} kinds")
    return bool(faults)


if __name__ == "__main__":
    raise SystemExit(main())
