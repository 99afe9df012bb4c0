"""Writes the question files that benchmarks/shipped/photographs.toml trains on.

GQA's training sample mostly lacks programs, so photographs-labels.json there has model-labelled ones.
What a question takes for granted is true of its photograph, and gives further questions.
"""

import json
import random
import re
from collections import Counter
from itertools import chain
from pathlib import Path

from benchmarks.command_line import ROOT, Options
from symvqa import load_domain
from symvqa.datasets.gqa.forms import read_forms
from symvqa.datasets.gqa.programs import translate
from symvqa.datasets.gqa.steps import negated, parts, read_steps
from symvqa.datasets.gqa.terms import terms_of
from symvqa.language.ir import Type

TERMS = terms_of(load_domain("gqa"))
WORDS = TERMS.words
CLASSES = ("person", "animal", "furniture", "vehicle", "device", "appliance", "clothing", "fruit", "food")
SIDES = {"to the left of": "to the right of", "to the right of": "to the left of"}
HELD_OUT, MOST = 200, 12
NEEDS = ("gqa/train/questions.json", "gqa/train/forms.tsv", "coco/instances.json")


def written(steps):
    return "->".join(f"{step.verb} {step.subject}: {step.argument} {list(step.inputs)}" for step in steps)


def short_answer(record, program):
    """The outcome that a sentence gives: the last one that it says, or the first if that is who did it."""
    if "answer" in record:
        return record["answer"]
    sentence = record["fullAnswer"].lower().replace("wooden", "wood").replace("metallic", "metal")
    if program.type is Type.BOOL:
        return sentence.split(",")[0]
    root = program.root
    outcomes = [argument.detail.name for argument in root.arguments[1:]] if root.operation == "choose" else []
    found = [match for word in outcomes or root.outcomes if (match := re.search(rf"\b{word}\b", sentence))]
    found = [
        a for a in found if not any(b.start() <= a.start() < a.end() <= b.end() for b in found if b is not a)
    ]
    new = [match for match in found if not re.search(rf"\b{match[0]}\b", record["question"].lower())]
    if not found or (not new and root.operation == "query"):
        return None
    pick = min if root.operation == "which" or record["question"].startswith("Who") else max
    return pick(new or found, key=re.Match.start)[0]


def facts(steps, answer, sentence):
    """The names, (name, value, holds) and (subject, relation, object) that are true of a photograph."""
    names, values, triples, called = [], [], [], {}
    doubted = {step.inputs[0] for step in steps if step.verb == "exist"}
    if answer == "yes" and steps[-1].verb != "or":
        doubted.clear()
    for at in reversed(range(len(steps))):
        if at in doubted and steps[at].verb == "filter":
            doubted.add(steps[at].inputs[0])
    for at, step in enumerate(steps):
        if step.verb in ("select", "relate"):
            last = all(later.verb == "filter" for later in steps[at + 1 : -1])
            called[at] = answer if last and steps[-1].argument == "name" else step.argument.split(",")[0]
        elif step.inputs:
            called[at] = called[step.inputs[0]]
        if at in doubted or not WORDS.name(called[at]):
            continue
        names.append(called[at])
        if step.verb == "filter":
            values.append((called[at], negated(step.argument) or step.argument, not negated(step.argument)))
        if step.verb == "relate" and (role := parts(step)[2]) != "_" and WORDS.name(called[step.inputs[0]]):
            ends = [called[at], called[step.inputs[0]]][:: 1 if role == "s" else -1]
            triples.append((ends[0], parts(step)[1], ends[1]))
    for name, value in re.findall(
        r"the (\w+) (?:is|are) (?:made of )?(\w+)(?=\.| and the)", sentence.lower()
    ):
        values += [(name, value, True)] * bool(WORDS.name(name) and WORDS.properties(value))
    return names, values, triples


def class_of(name):
    return next((kind for kind in CLASSES if WORDS.name(name).mask & WORDS.name(kind).mask), None)


def follow_ups(names, values, triples, all_values, all_triples, draw):
    """Questions and answers. A wrong option is drawn from other photographs' facts, as GQA's decoys are."""
    for name in names:
        if class_of(name) and name not in (*CLASSES, "he", "she", "people", "vegetable"):
            yield f"select: {class_of(name)}->query: name [0]", name
    for name, value, holds in values:
        kind = next((concept.attribute for concept in WORDS.properties(value)), None)
        if holds and kind and kind.exclusive:
            yield f"select: {name}->query: {kind.name} [0]", value
            if rivals := [other for _, other, _ in all_values if other in kind.values and other != value]:
                yield f"select: {name}->choose: {value}|{draw(rivals)} [0]", value
    for subject, relation, target in triples:
        yield f"select: {subject}->verify rel: {target},{relation},o [0]", "yes"
        others = [other for _, said, other in all_triples if said == relation and other not in names]
        if relation in SIDES:
            yield f"select: {subject}->verify rel: {target},{SIDES[relation]},o [0]", "no"
        elif others:
            yield f"select: {subject}->verify rel: {draw(others)},{relation},o [0]", "no"
        for given, wanted, role in ((subject, target, "o"), (target, subject, "s")):
            kind = class_of(wanted) or (relation not in SIDES and "_")
            if kind and WORDS.name(wanted).mask.bit_count() < 6:
                yield f"select: {given}->relate: {kind},{relation},{role} [0]->query: name [1]", wanted


def gqa_questions(records):
    """GQA's own, and those that follow from them, each in GQA's format."""
    labels = json.loads((ROOT / "benchmarks/shipped/photographs-labels.json").read_text())
    asked, known, draw = {}, {}, random.Random(0).choice
    for key, record in records.items():
        if steps := read_steps(record.get("semantic") or labels.get(key) or []):
            if answer := short_answer(record, translate(steps, TERMS)):
                asked[record["imageId"], written(steps), answer] = None
            lists = known.setdefault(record["imageId"], ([], [], []))
            found = facts(steps, answer or "_", record.get("fullAnswer", ""))
            for kept, new in zip(lists, found, strict=True):
                kept += [fact for fact in dict.fromkeys(new) if fact not in kept]
    _, *everything = ([*chain(*lists)] for lists in zip(*known.values(), strict=True))
    following = dict.fromkeys(
        (image, written(read_steps(program)), answer)
        for image, lists in known.items()
        for program, answer in follow_ups(*lists, *everything, draw)
    )
    keys, further = ("imageId", "semanticStr", "answer"), [row for row in following if row not in asked]
    return [
        {at: dict(zip(keys, row, strict=True)) for at, row in enumerate(rows)} for rows in (asked, further)
    ]


def count_questions(coco, images, most, evenly=False):
    """Counts of each class that is there, and of as many others, drawn evenly or by how common they are."""
    names, draw = {category["id"]: category["name"] for category in coco["categories"]}, random.Random(0)
    counts = Counter((box["image_id"], box["category_id"]) for box in coco["annotations"])
    for image in images:
        present = {kind: n for (owner, kind), n in counts.items() if owner == image["id"]}
        kinds = names if evenly else [kind for _, kind in counts]
        absent = draw.choices([kind for kind in kinds if kind not in present], k=len(present))
        for kind, n in (present | dict.fromkeys(absent, 0)).items():
            if n <= most:
                program = f'select("{names[kind]}") | count'.replace('"orange"', "name.orange")
                yield {"image_filename": image["file_name"], "program_text": program, "answer": n}


def write_questions(data, out):
    records = json.loads((data / "gqa/train/questions.json").read_text())
    coco = json.loads((data / "coco/instances.json").read_text())
    images = sorted(coco["images"], key=lambda image: image["id"])
    # A fact that only a training question gives would look more telling in training than it is.
    trained = {record["question"] for record in records.values()}
    forms = [steps for text, steps in read_forms(data / "gqa/train/forms.tsv") if text not in trained]
    files = {
        **dict(zip(("gqa", "follow-ups"), gqa_questions(records), strict=True)),
        "forms": {str(at): {"semanticStr": written(steps)} for at, steps in enumerate(forms)},
        "counts": {"questions": list(count_questions(coco, images[:-HELD_OUT], MOST))},
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / f"{name}.json").write_text(json.dumps(content))
        print(f"{name}: {len(content.get('questions', content)):,} questions")


def main():
    parser = Options(__doc__, NEEDS)
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "photographs-data")
    given = parser.parse_args()
    write_questions(given.data, given.out)


if __name__ == "__main__":
    main()
