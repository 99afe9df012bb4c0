"""Whole processes: `symvqa eval` on 150,000 questions beside a plain script, and the short commands.

python -m benchmarks.executor.commands --data DIR [--baseline FILE]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.command_line import Options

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
                for attribute in attributes
                for a, b in zip(
                    attribute.values, rng.sample(attribute.values, len(attribute.values)), strict=True
                )
            }
            objects = [
                o | {attribute.name: names[o[attribute.name]] for attribute in attributes}
                for o in scene["objects"]
            ]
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


def main():
    given = Options(
        __doc__, ["clevr/val/scenes.json", "clevr/val/questions.json"], baseline=True
    ).parse_args()
    source = given.data / "clevr" / "val"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        measured("-m", "benchmarks.executor.commands", "--write", source, folder)
        program = "select(large) | count"
        run = ("-m", "symvqa", "run", program, "--scenes", source / "scenes.json")
        print(f"--help: {measured('-m', 'symvqa', '--help', runs=7)[0]:.2f} s")
        print(f"check: {measured('-m', 'symvqa', 'check', program, runs=7)[0]:.2f} s")
        print(f"run: {measured(*run)[0]:.1f} s the first time, then {measured(*run, runs=7)[0]:.2f} s")
        files = ("--questions", folder / "questions.json", "--scenes", folder / "scenes.json")
        evaluation = ("-m", "symvqa", "eval", *files, "--json")
        print(f"eval, the first time: {measured(*evaluation)[0]:.1f} s")
        script = (given.baseline, folder / "scenes.json", folder / "questions.json")
        commands = [evaluation, script] if given.baseline else [evaluation]
        rounds = [[measured(*command) for command in commands] for _ in range(3)]
        ours, *baselines = (min(runs) for runs in zip(*rounds, strict=True))
        print(f"eval: {ours[0]:.1f} s, {ours[1]:,.0f} MB, accuracy {json.loads(ours[2])['accuracy']}")
        for theirs in baselines:
            print(f"baseline: {theirs[0]:.1f} s, {theirs[1]:,.0f} MB, accuracy {float(theirs[2])}")
            print(f"ratio: {theirs[0] / ours[0]:.1f}x")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", source, folder]:
            write_varied(Path(source), Path(folder))
        case _:
            main()
