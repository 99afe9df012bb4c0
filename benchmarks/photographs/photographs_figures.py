"""The shipped scorer's figures: gqa/dev, counts on held-out COCO photographs, and absent referents.

    python -m benchmarks.photographs.photographs_figures --data DIR [--encodings DIR] [PART ...]

The parts are `gqa`, `counts`, `even-counts` (whose absent classes are drawn evenly) and `referents`.
Give `--encodings` a folder that an earlier run filled, and the times leave out the encoding of images.
"""

import csv
import json
import time
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

import symvqa
from benchmarks.command_line import Options
from benchmarks.photographs.photographs_data import HELD_OUT, count_questions
from symvqa.cli.cache import use_cache
from symvqa.datasets.question_files import read_questions
from symvqa.evaluation.accuracy import evaluate
from symvqa.evaluation.calibration import bootstrap_interval, calibration_error
from symvqa.models.perception.folder import ImageFolder


def share(title, right, images):
    low, high = bootstrap_interval(right, images)
    print(f"{title}: {right.mean():.1%} of {len(right):,} ({low:.1%} to {high:.1%})", flush=True)


def gqa(detector, data):
    questions, start = read_questions(data / "gqa/dev/questions.json", "gqa"), time.process_time()
    report = evaluate([questions], ImageFolder(data / "gqa/dev/images", detector))
    marks, seconds = report.marks, time.process_time() - start
    ids, records = np.array(questions.ids)[marks.position], [questions.records[at] for at in marks.position]
    parts = {"all": np.ones(len(ids), bool), "open": np.array([r.steps[-1].verb == "query" for r in records])}
    parts["names"] = np.array([r.steps[-1].argument == "name" for r in records])
    parts["yes or no"] = np.isin(marks.truth, ["yes", "no"])
    for part in ("head", "tail"):
        parts[part] = np.isin(ids, read_questions(data / f"gqa/ood_testdev_{part}.json", "gqa").ids)
    others = {row["question_id"]: row for row in csv.DictReader((data / "gqa/dev/baselines.csv").open())}
    gsvqa = np.array([others[key]["gsvqa_right"] == "1" for key in ids])
    llava = np.array([others[key]["llava_1.5_13b_answer"].lower() for key in ids]) == marks.truth
    for title, part in parts.items():
        share(
            f"{title} (GS-VQA {gsvqa[part].mean():.1%}, LLaVA {llava[part].mean():.1%})",
            marks.right[part],
            marks.scene[part],
        )
    print(f"calibration error {calibration_error(marks.confidence, marks.right):.3f}")
    print(f"{seconds / len(ids):.3f} CPU s a question; {report.methods}; no answer: {report.failures}")


def held_out(data, evenly=False):
    coco = json.loads((data / "coco/instances.json").read_text())
    return list(
        count_questions(coco, sorted(coco["images"], key=lambda image: image["id"])[-HELD_OUT:], 8, evenly)
    )


def answers(detector, data, questions, ending):
    look = lru_cache(1)(detector.look)
    for question in questions:
        program = symvqa.parse(question["program_text"].replace("count", ending), detector.domain)
        photo = look(data / "coco/images" / question["image_filename"])
        scene = detector.read(photo, detector.request([program], program.domain))
        yield symvqa.run(program, scene.reshape(()))


def counts(detector, data, evenly=False):
    questions = held_out(data, evenly)
    truths, images = (np.array([q[key] for q in questions]) for key in ("answer", "image_filename"))
    found = list(answers(detector, data, questions, "count"))
    given = np.array([int(answer.answer or -1) for answer in found])
    for title, part in (("present", truths > 0), ("two or more", truths > 1), ("absent", truths == 0)):
        share(f"{detector.domain.name}, {title}", (given == truths)[part], images[part])
    share("present, within one", (abs(given - truths) < 2)[truths > 0], images[truths > 0])
    print(f"calibration error {calibration_error([a.probability or 0 for a in found], given == truths):.3f}")


def referents(detector, data):
    questions = held_out(data)
    present, images = (np.array([q[key] for q in questions]) for key in ("answer", "image_filename"))
    answered = np.array([answer.status == "ok" for answer in answers(detector, data, questions, "pick")])
    share("present referents that are found", answered[present > 0], images[present > 0])
    share("absent ones that are refused", ~answered[present == 0], images[present == 0])


def needs(given):
    dev = ["gqa/dev/questions.json", "gqa/dev/images", "gqa/dev/baselines.csv"]
    dev += ["gqa/ood_testdev_head.json", "gqa/ood_testdev_tail.json"]
    return [
        name
        for part in given.parts
        for name in (dev if part == "gqa" else ["coco/instances.json", "coco/images"])
    ]


def main():
    parts = {
        "gqa": gqa,
        "counts": counts,
        "even-counts": partial(counts, evenly=True),
        "referents": referents,
    }
    parser = Options(__doc__, needs, photos=True)
    parser.add_parts("parts", parts)
    parser.add_argument("--encodings", type=Path)
    parser.add_argument("--domain", default="gqa", help="for counts and referents, also coco")
    arguments = parser.parse_args()
    use_cache()
    detector = symvqa.load_perception(domain=arguments.domain)
    detector.encodings.folder = arguments.encodings
    for part in arguments.parts:
        parts[part](detector, arguments.data)


if __name__ == "__main__":
    main()
