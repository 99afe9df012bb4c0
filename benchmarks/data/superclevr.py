"""Super-CLEVR's `eval`, small and large, beside the reference interpreter, in CPU seconds.

    python -m benchmarks.data.superclevr [QUESTIONS [KIND...]] --data DIR

KIND is `objects`, `parts` or `3d`. A large file has 20 questions to a scene, as the release has. It is made
of the samples, with colours, materials, sizes and shapes renamed in each copy of the scenes and
their questions, so that programs differ and answers stay right.
"""

import gc
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.command_line import Options
from benchmarks.data.gqa import timed

KINDS = {
    "objects": ("scenes.json", "questions.json", "questions_rd-.json"),
    "parts": ("scenes.json", "questions_part.json"),
    "3d": (
        "3d/scenes.json",
        *(f"3d/questions_{kind}.json" for kind in ("pose", "occlusion", "part_occlusion")),
    ),
}
PER_SCENE, MOST_FOR_REFERENCE = 20, 5000


def renaming(rng, domain):
    """New words for old. Shapes move a whole category at a time, which keeps the hierarchy."""
    tables, words = domain.tables, {}
    for name in ("color", "size", "material"):
        values = tables["attributes"][name]["values"]
        words |= zip(values, rng.sample(values, len(values)), strict=True)
    kinds = tables["attributes"]["shape"]["hypernyms"]
    others = [kind for kind in kinds if kind != "car"]
    for old, new in [("car", "car"), *zip(others, rng.sample(others, len(others)), strict=True)]:
        words[old] = new
        for shape, other in zip(kinds[old], rng.sample(kinds[new], len(kinds[new])), strict=True):
            words |= dict.fromkeys([shape, *tables["synonyms"].get(shape, ())], other)
    return words


def write(samples, folder, kind, count):
    import symvqa

    domain, rng = symvqa.load_domain("superclevr"), random.Random(0)
    scenes, *files = (json.loads((samples / name).read_text()) for name in KINDS[kind])
    questions = [question for file in files for question in file["questions"]]
    pattern = re.compile(f'(?<=")({"|".join(renaming(rng, domain))}|superCLEVR_new)(?=["_])')
    drawn, asked = (
        [pattern.split(json.dumps(e)) for e in records] for records in (scenes["scenes"], questions)
    )
    per_copy = PER_SCENE * len(drawn)

    def filled(records, words):
        return ",".join(
            "".join(words[p] if at % 2 else p for at, p in enumerate(record)) for record in records
        )

    with (folder / "scenes.json").open("w") as first, (folder / "questions.json").open("w") as second:
        for copy in range(-(-count // per_copy)):
            words = renaming(rng, domain) | {"superCLEVR_new": f"superCLEVR_{copy}"}
            first.write(("," if copy else '{"scenes": [') + filled(drawn, words))
            second.write(("," if copy else '{"questions": [') + filled(rng.sample(asked, per_copy), words))
        first.write("]}")
        second.write("]}")


def compare(scene_file, question_file):
    from symvqa import read_questions
    from symvqa.datasets.scene_files import SceneFile
    from symvqa.evaluation.accuracy import evaluate
    from symvqa.evaluation.crisp_scenes import crisp_scenes
    from symvqa.language.reference import Reference

    scenes = timed("read the scenes", lambda: SceneFile(scene_file, "superclevr"))
    questions = timed("read the questions", lambda: read_questions(question_file, "superclevr"))
    report = timed(f"evaluate {len(questions):,}", lambda: evaluate([questions], scenes))
    index = questions.scene_index(scenes.images)[:MOST_FOR_REFERENCE].tolist()

    def reference():
        used = sorted(set(index))
        worlds = dict(zip(used, crisp_scenes(scenes.scenes(used)), strict=True))
        return [Reference(questions.program(at))(worlds[scene]).answer for at, scene in enumerate(index)]

    timed(f"reference, {len(index):,}", reference)
    print(f"  accuracy {report.accuracy:.4f}")


def main():
    parser = Options(
        __doc__, lambda given: [f"superclevr/{name}" for kind in given.kinds for name in KINDS[kind]]
    )
    parser.add_argument("questions", nargs="?", type=int, default=100_000)
    parser.add_parts("kinds", KINDS)
    given = parser.parse_args()
    samples = given.data / "superclevr"
    # As the command does.
    gc.disable()
    for kind in given.kinds:
        print(f"{kind}, the sample")
        compare(samples / KINDS[kind][0], samples / KINDS[kind][-1])
        with tempfile.TemporaryDirectory() as scratch:
            # Written by another process, so that this one's peak memory is the reader's.
            request = "--write", samples, scratch, kind, str(given.questions)
            subprocess.run([sys.executable, "-m", "benchmarks.data.superclevr", *request], check=True)
            files = [Path(scratch) / f"{name}.json" for name in ("scenes", "questions")]
            print(f"{kind}, large:", " and ".join(f"{file.stat().st_size / 2**20:,.0f} MB" for file in files))
            compare(*files)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", samples, folder, kind, count]:
            write(Path(samples), Path(folder), kind, int(count))
        case _:
            main()
