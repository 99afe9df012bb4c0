"""GQA at its real size: the time and memory of reading, and `eval` checked by the reference interpreter.

    python -m benchmarks.data.gqa read [QUESTIONS] --data DIR
    python -m benchmarks.data.gqa eval [QUESTIONS] --data DIR

The files are copies of `model_written/`. Each copy renames the objects, so that programs differ.
"""

import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.command_line import Options

NEEDS = (
    "gqa/model_written/questions.json",
    "gqa/model_written/sceneGraphs.json",
    "gqa/native/questions.json",
)
QUESTIONS_PER_IMAGE = 13


def write(gqa, folder, count):
    import symvqa

    names = symvqa.load_domain("gqa").attributes[0]
    hypernyms = symvqa.load_domain("gqa").tables["attributes"]["name"]["hypernyms"]
    questions, graphs = (
        json.loads((gqa / "model_written" / f"{name}.json").read_text())
        for name in ("questions", "sceneGraphs")
    )
    # The fields that a real record has and these lack, so that the file is as long as a real one.
    native = next(iter(json.loads((gqa / "native" / "questions.json").read_text()).values()))
    used = {entity["name"] for graph in graphs.values() for entity in graph["objects"].values()}
    used, spare = sorted(used - hypernyms.keys()), sorted(set(names.values) - hypernyms.keys())
    pattern = re.compile(rf'(?<=: "|t: |e: )({"|".join(used)})(?=[",-])')
    records = [
        pattern.split(
            f'"{{copy}}_{id}": '
            + json.dumps(native | question | {"imageId": f"{{image}}_{question['imageId']}"})
        )
        for id, question in questions.items()
    ]
    scenes = pattern.split(json.dumps({f"{{image}}_{id}": graph for id, graph in graphs.items()})[1:-1])
    rng, every = random.Random(0), round(QUESTIONS_PER_IMAGE * len(graphs) / len(questions))

    def filled(parts, renamed, copy):
        text = "".join(renamed[part] if at % 2 else part for at, part in enumerate(parts))
        return text.replace("{copy}", str(copy)).replace("{image}", str(copy // every))

    with (folder / "questions.json").open("w") as asked, (folder / "graphs.json").open("w") as drawn:
        for copy in range(-(-count // len(records))):
            renamed, comma = dict(zip(used, rng.sample(spare, len(used)), strict=True)), "," if copy else "{"
            if copy % every == 0:
                drawn.write(comma + filled(scenes, renamed, copy))
                original = renamed
            # Half of the copies ask about names that their scenes lack, as GQA's negative questions do.
            chosen = records[: count - copy * len(records)]
            asked.write(
                comma
                + ",".join(
                    filled(pieces, original if copy % every == 0 else renamed, copy) for pieces in chosen
                )
            )
        asked.write("}")
        drawn.write("}")


def timed(name, work):
    start = time.process_time()
    result = work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"{name:<52}{time.process_time() - start:8.2f} s of CPU, peak {peak:,.0f} MB", flush=True)
    return result


def read(folder):
    import numpy as np

    from symvqa import read_questions
    from symvqa.datasets.scene_files import SceneFile
    from symvqa.evaluation.accuracy import evaluate

    print(*(f"{path.name}: {path.stat().st_size / 2**20:,.0f} MB" for path in folder.iterdir()))
    scenes = timed("read the graphs", lambda: SceneFile(folder / "graphs.json", "gqa"))
    questions = timed("read the questions", lambda: read_questions(folder / "questions.json", scenes.domain))
    packer = timed("make the packer", questions.packer)
    batches = np.random.default_rng(0).integers(len(questions), size=(20, 250))
    timed("pack 5,000 at random", lambda: [len(packer.pack(batch)) for batch in batches])
    timed("evaluate them all", lambda: evaluate([questions], scenes))
    distinct = len({record.steps for record in questions.records})
    print(f"{len(scenes.records):,} graphs, {len(questions):,} questions, {distinct:,} distinct programs")


def compare(folder):
    from symvqa import read_questions
    from symvqa.datasets.scene_files import SceneFile
    from symvqa.evaluation import accuracy
    from symvqa.language.answers import answer_text
    from symvqa.language.crisp_scene import CrispScene
    from symvqa.language.reference import Reference

    scenes = SceneFile(folder / "graphs.json", "gqa")
    questions = read_questions(folder / "questions.json", scenes.domain)
    index = questions.scene_index(scenes.images)
    for name in ("evaluate", "evaluate again"):
        report = timed(f"{name}, {len(questions):,}", lambda: accuracy.evaluate([questions], scenes))

    def reference():
        worlds = [CrispScene.from_record(record, scenes.domain) for record in scenes.records]
        return [
            Reference(questions.program(at))(worlds[scene]).distribution for at, scene in enumerate(index)
        ]

    truths = timed(f"reference, {len(questions):,}", reference)
    likeliest = [
        {answer_text(k) for k, p in truth.items() if p > max(truth.values()) - 1e-6} for truth in truths
    ]
    same = sum(
        given in (answers or {None}) for given, answers in zip(report.predictions, likeliest, strict=True)
    )
    print(f"{same:,} answers are the reference's")


def main():
    parser = Options(__doc__, NEEDS)
    parser.add_argument("task", nargs="?", choices=["read", "eval"], default="eval")
    parser.add_argument("questions", nargs="?", type=int)
    given = parser.parse_args()
    count, work = {"read": (1_000_000, read), "eval": (10_000, compare)}[given.task]
    with tempfile.TemporaryDirectory() as scratch:
        # Written by another process, so that this one's peak memory is the reader's.
        request = "--write", given.data / "gqa", scratch, str(given.questions or count)
        subprocess.run([sys.executable, "-m", "benchmarks.data.gqa", *request], check=True)
        work(Path(scratch))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", gqa, folder, count]:
            write(Path(gqa), Path(folder), int(count))
        case _:
            main()
