"""Concepts from answers alone, on images whose objects' places are given.

    python -m benchmarks.learning.concepts --data DIR [--seeds 0 1 2] [--set curriculum=0.3 ...] [--choosing]

It trains recipes/concepts.toml in build/concepts, with CLEVR's real images added, and scores the real
validation images. With `--choosing` it scores only held-out training images, which is how settings are
chosen.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.command_line import ROOT, Options
from benchmarks.learning.perception import files_of, pictured_scenes, write_questions
from symvqa.cli.cache import use_cache
from symvqa.models.reasoner.network import Reasoner
from symvqa.synthetic import QuestionOptions
from symvqa.training.config import read_config
from symvqa.training.data_files import prepare_data
from symvqa.training.loop import fit
from symvqa.training.reasoner.config import ObjectSource
from symvqa.training.reasoner.task import ReasonerTask

BUILD = ROOT / "build" / "concepts"


def real_source(data, split, per_image):
    """Generated questions about a split's real images."""
    folder, path = data / "clevr" / split, BUILD / f"{split}.json"
    if not path.exists():
        write_questions(path, pictured_scenes(folder), QuestionOptions(per_scene=per_image))
    return ObjectSource(questions=path, images=folder / "images", scenes=folder / "scenes.json")


def changed(settings, assignments):
    """With `network.scoring=normalised` and the like applied."""
    for assignment in assignments:
        name, text = assignment.split("=")
        table, _, key = name.rpartition(".")
        value = text if text[0].isalpha() and text not in ("true", "false") else json.loads(text)
        if table:
            key, value = table, replace(getattr(settings, table), **{key: value})
        settings = replace(settings, **{key: value})
    return settings


def spread(values):
    return f"{np.mean(values):.2%} ({min(values):.2%} to {max(values):.2%})"


def main():
    parser = Options(__doc__, files_of("extra", "train", "val"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", nargs="+", default=[])
    parser.add_argument("--choosing", action="store_true")
    arguments, figures = parser.parse_args(), []
    use_cache()
    prepare_data(recipe := read_config(ROOT / "recipes/concepts.toml"))
    splits = ("extra", 32), ("train", 32), ("val", 100)
    extra, train, real = (real_source(arguments.data, *split) for split in splits)
    recipe = replace(recipe, data=(replace(recipe.data[0], held_out=0), replace(extra, held_out=200), train))
    for seed in arguments.seeds:
        config = changed(recipe, [f"seed={seed}", *arguments.set])
        out, start = Path(tempfile.mkdtemp(dir=BUILD)), (time.perf_counter(), time.process_time())
        found = fit(ReasonerTask(config), config, out)["validation"]
        minutes = (time.perf_counter() - start[0]) / 60, (time.process_time() - start[1]) / 60
        if not arguments.choosing:
            # A task needs something to train on, but this one only validates.
            data = (replace(real, held_out=True), config.data[-1])
            task = ReasonerTask(replace(config, data=data, network=None, start=out))
            found = task.validate(Reasoner.load(out))
        print(f"seed {seed}: {found}, in {minutes[0]:.1f} minutes ({minutes[1]:.1f} of CPU)", flush=True)
        figures.append(found)
    for name in figures[0]:
        print(name, spread([figure[name] for figure in figures]))


if __name__ == "__main__":
    main()
