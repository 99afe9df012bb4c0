"""What cogent.py and robustness.py share. Each step keeps its result on disk, and is not done twice."""

import json
import sys
import time
from functools import cache

import numpy as np

import symvqa
from symvqa.datasets.writing import write_text
from symvqa.evaluation.running import run_questions
from symvqa.inference.semantics import find_semantics
from symvqa.models.perception.folder import ImageFolder
from symvqa.scenes.geometry import centres
from symvqa.synthetic import QuestionOptions, SceneOptions, generate
from symvqa.training.config import make_task
from symvqa.training.loop import fit
from symvqa.training.records import CHECKPOINTS, check_folder

SEMANTICS = ("crisp", "threshold", "probabilistic")

_perception = cache(symvqa.load_perception)


def generated(folder, count, *, split, size=None, questions=0, redundancy="rd", **scene_options):
    """A data set, with images if they have a size. Data sets of one split share what their options allow."""
    if not (folder / "scenes.json").exists():
        generate(
            folder,
            count,
            split=split,
            scene_options=SceneOptions(**scene_options),
            question_options=QuestionOptions(per_scene=questions, redundancy=redundancy),
            **({"images": True, "image_size": size} if size else {}),
        )
    return folder


def trained(config, out):
    check_folder(out, config, resume=True)
    if not (out / CHECKPOINTS / str(config.steps)).exists():
        began = time.process_time()
        found = fit(make_task(config), config, out)["validation"]
        print(
            f"{out.name}: {found}, in {(time.process_time() - began) / 60:.1f} minutes of CPU",
            file=sys.stderr,
        )
    return out


def tested(run, data, questions=None):
    """The model of `run` on the images of `data`, with their questions or those of another folder.

    `right` has a row for each of `SEMANTICS`, and a column for each question, whose image is in `image`.
    `objects` has each true object's colour and shape, then those of the detected object nearest to it.
    """
    questions = questions or data
    path = run / f"{questions.name}.json"
    if not path.exists():
        images = ImageFolder(data / "images", _perception(run))
        asked = symvqa.read_questions(questions / "questions.json")
        index = asked.scene_index(images.images)
        ran = [run_questions(asked, images, index, find_semantics(semantics)) for semantics in SEMANTICS]
        right = [
            (outcomes.answers == np.array(asked.answers, object)).astype(int).tolist() for outcomes in ran
        ]
        write_text(
            path,
            json.dumps({"right": right, "image": index.tolist(), "objects": _objects(images, data)}),
        )
    return {name: np.array(listed) for name, listed in json.loads(path.read_text()).items()}


def _objects(images, data):
    seen, rows = images.scenes(range(len(images.paths))), []
    attributes = [attribute for attribute in seen.domain.attributes if attribute.name in ("color", "shape")]
    for at, scene in enumerate(json.loads((data / "scenes.json").read_text())["scenes"]):
        for item in scene["objects"]:
            distances = np.linalg.norm(centres(seen.boxes[at]) - centres(np.array(item["box"])), axis=-1)
            concepts = seen.concepts[at, (distances + 1e4 * (seen.existence[at] <= 0)).argmin()]
            found = [attribute.values[concepts[attribute.columns].argmax()] for attribute in attributes]
            rows.append([item["color"], item["shape"], *found])
    return rows
