"""Concepts from answers alone, on images whose objects' places are given.

    python benchmarks/learning/concepts.py [--seeds 0 1 2] [--set curriculum=0.3 ...] [--choosing]

It trains recipes/concepts.toml in build/concepts, and scores the real validation images. With `--choosing` it
scores only the recipe's held-out images, which is how settings are chosen.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
from perception import DATA

from symvqa.cli.cache import use_cache
from symvqa.models.reasoner.network import Reasoner
from symvqa.synthetic import QuestionOptions, SceneOptions, generate
from symvqa.synthetic.questions import QuestionGenerator
from symvqa.training.config import read_config
from symvqa.training.loop import fit
from symvqa.training.reasoner.config import ObjectSource
from symvqa.training.reasoner.task import ReasonerTask

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "concepts"


def write_questions(split, per_image):
    """Generated questions about a split's real images."""
    folder, path = DATA / "clevr" / split, BUILD / f"{split}.json"
    if not path.exists():
        scenes = json.loads((folder / "scenes.json").read_text())["scenes"]
        scenes = [scene for scene in scenes if (folder / "images" / scene["image_filename"]).exists()]
        ask = QuestionGenerator(QuestionOptions(per_scene=per_image), seed=0)
        records = [
            question | {"image_filename": scene["image_filename"]}
            for scene in scenes
            for question in ask(scene)
        ]
        path.write_text(json.dumps(records))
    return ObjectSource(questions=path, images=folder / "images", scenes=folder / "scenes.json")


def changed(settings, assignments):
    """With `network.scoring=normalised` and the like applied."""
    for assignment in assignments:
        name, text = assignment.split("=")
        table, _, key = name.rpartition(".")
        value = text if text[0].isalpha() and text not in ("true", "false") else json.loads(text)
        if table:
            key, value = table, msgspec.structs.replace(getattr(settings, table), **{key: value})
        settings = msgspec.structs.replace(settings, **{key: value})
    return settings


def spread(values):
    return f"{np.mean(values):.2%} ({min(values):.2%} to {max(values):.2%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", nargs="+", default=[])
    parser.add_argument("--choosing", action="store_true")
    arguments, figures = parser.parse_args(), []
    use_cache()
    if not (BUILD / "generated").exists():
        options = {
            "scene_options": SceneOptions(crowding=0.5),
            "question_options": QuestionOptions(per_scene=32),
        }
        generate(BUILD / "generated", 3000, seed=1, images=True, **options)
    *_, real = (write_questions(*split) for split in (("extra", 32), ("train", 32), ("val", 100)))
    for seed in arguments.seeds:
        config = changed(read_config(ROOT / "recipes/concepts.toml"), [f"seed={seed}", *arguments.set])
        out, start = Path(tempfile.mkdtemp(dir=BUILD)), (time.perf_counter(), time.process_time())
        found = fit(ReasonerTask(config), config, out)["validation"]
        minutes = (time.perf_counter() - start[0]) / 60, (time.process_time() - start[1]) / 60
        if not arguments.choosing:
            # A task needs something to train on, but this one only validates.
            data = (msgspec.structs.replace(real, held_out=True), config.data[-1])
            task = ReasonerTask(msgspec.structs.replace(config, data=data, network=None, start=out))
            found = task.validate(Reasoner.load(out))
        print(f"seed {seed}: {found}, in {minutes[0]:.1f} minutes ({minutes[1]:.1f} of CPU)", flush=True)
        figures.append(found)
    for name in figures[0]:
        print(name, spread([figure[name] for figure in figures]))


if __name__ == "__main__":
    main()
