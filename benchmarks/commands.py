"""Whole processes: `symvqa eval` on 150,000 questions beside a plain script, and the short commands."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "clevr" / "val"
COPIES = 30


def write_varied(source, folder):
    """Copies of the questions and scenes. Each scene's concepts are permuted, and its answers with them."""
    import symvqa

    rng, attributes = random.Random(0), symvqa.load_domain().attributes[:-1]
    questions, scenes = (
        json.loads((source / f"{name}.json").read_text())[name] for name in ("questions", "scenes")
    )
    new = {"questions": [], "scenes": []}
    for copy in range(COPIES):
        renamings = {}
        for scene in scenes:
            names = {
                a: b
                for each in attributes
                for a, b in zip(each.values, rng.sample(each.values, len(each.values)), strict=True)
            }
            objects = [o | {each.name: names[o[each.name]] for each in attributes} for o in scene["objects"]]
            image = {"image_index": len(new["scenes"]), "image_filename": f"{copy}_{scene['image_filename']}"}
            renamings[scene["image_filename"]] = names, image
            new["scenes"].append(scene | image | {"objects": objects})
        for question in questions:
            names, image = renamings[question["image_filename"]]
            program = [
                n | {"value_inputs": [names.get(v, v) for v in n["value_inputs"]]}
                for n in question["program"]
            ]
            changed = {"program": program, "answer": names.get(question["answer"], question["answer"])}
            new["questions"].append(question | image | changed | {"question_index": len(new["questions"])})
    for name, records in new.items():
        (folder / f"{name}.json").write_text(json.dumps({name: records}))


def plain_evaluation(folder):
    """The baseline: `json.load`, then the reference interpreter on each question."""
    import symvqa
    from symvqa.language.answers import answer_text
    from symvqa.language.crisp_scene import CrispScene
    from symvqa.language.reference import Reference

    start, domain = time.perf_counter(), symvqa.load_domain()
    questions, scenes = (
        json.loads((folder / f"{name}.json").read_text())[name] for name in ("questions", "scenes")
    )
    loaded = time.perf_counter() - start
    worlds = {scene["image_filename"]: CrispScene.from_record(scene, domain) for scene in scenes}
    right = 0
    for question in questions:
        outcome = Reference(symvqa.program_from_nodes(question["program"], domain))(
            worlds[question["image_filename"]]
        )
        right += answer_text(outcome.answer) == answer_text(question["answer"])
    print(
        json.dumps(
            {"count": len(questions), "accuracy": right / len(questions), "json.load": round(loaded, 1)}
        )
    )


def measured(*command, runs=1):
    """The median seconds, the peak megabytes and the output of a Python process."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, *map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - start)
        assert status == 0, command
    return statistics.median(times), usage.ru_maxrss / 1024, output


def main(source):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        measured(__file__, "write", source, folder)
        program = "select(large) | count"
        run = ("-m", "symvqa", "run", program, "--scenes", source / "scenes.json")
        print(f"--help: {measured('-m', 'symvqa', '--help', runs=7)[0]:.2f} s")
        print(f"check: {measured('-m', 'symvqa', 'check', program, runs=7)[0]:.2f} s")
        print(f"run: {measured(*run)[0]:.1f} s the first time, then {measured(*run, runs=7)[0]:.2f} s")
        files = ("--questions", folder / "questions.json", "--scenes", folder / "scenes.json")
        evaluation = ("-m", "symvqa", "eval", *files, "--json")
        print(f"eval, the first time: {measured(*evaluation)[0]:.1f} s")
        results = {
            "eval": measured(*evaluation, runs=3),
            "json.load and the reference": measured(__file__, "plain", folder),
        }
        for label, (elapsed, megabytes, output) in results.items():
            summary = {key: value for key, value in json.loads(output).items() if key != "by_type"}
            print(f"{label}: {elapsed:.1f} s, {megabytes:,.0f} MB, {summary}")
        print(f"ratio: {results['json.load and the reference'][0] / results['eval'][0]:.1f}x")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", source, folder]:
            write_varied(Path(source), Path(folder))
        case ["plain", folder]:
            plain_evaluation(Path(folder))
        case given:
            main(Path(given[0]) if given else DATA)
