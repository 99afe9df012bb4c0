"""Faithfulness and attention of every Set and Object step, from real CLEVR images.

    python benchmarks/faithfulness.py [--split val] [--perception DIR] [--noise 150]

The gold boxes and masks come from the true scenes' geometry, and the gold steps from the true scenes.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from perception import DATA, HELD_OUT, noisy, workload

import symvqa
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation import attention, faithfulness
from symvqa.evaluation.diagnostics import module_outputs
from symvqa.evaluation.grounding import box_iou
from symvqa.evaluation.system import System
from symvqa.evaluation.true_scenes import TrueScenes
from symvqa.models.perception.folder import ImageFolder
from symvqa.synthetic import render

TARGETS = {"attention precision": 0.99, "attention recall": 0.99, "faithfulness F1": 0.98}


def with_masks(outputs, boxes, masks):
    """The outputs with each gold box replaced by its object's visible pixels."""
    return [each._replace(gold=masks[box_iou(each.gold, boxes).argmax(1)]) for each in outputs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val", choices=HELD_OUT)
    parser.add_argument("--perception")
    parser.add_argument("--noise", type=float, default=0, help="its deviation, in levels of 255")
    arguments = parser.parse_args()
    images, questions, index = workload(arguments.split)
    folder = DATA / "clevr" / arguments.split
    records = json.loads((folder / "scenes.json").read_text())["scenes"]
    records = [each for each in records if (folder / "images" / each["image_filename"]).exists()]
    records = [each | {"image_filename": f"{at:04}"} for at, each in enumerate(records[-len(images) :])]
    with tempfile.TemporaryDirectory() as scratch:
        for record, image in zip(records, images, strict=True):
            image.frombytes(noisy(arguments.noise)(image).tobytes())
            image.save(Path(scratch, record["image_filename"] + ".bmp"))
        seen = ImageFolder(scratch, symvqa.load_perception(arguments.perception))
        truth = TrueScenes(SceneFile(records, seen.domain), seen, seen.paths)
        outputs = module_outputs(System(seen), truth, questions.programs, index)

    masks = [render(each).masks for each in records]
    pairs = zip(outputs, index.tolist(), strict=True)
    on_masks = attention(with_masks(own, truth.gold(at), masks[at]) for own, at in pairs)
    faithful, on_boxes = faithfulness(outputs), attention(outputs)
    overlap = np.concatenate(
        [box_iou(truth.proposals(at), truth.gold(at)).max(0) for at in range(len(images))]
    )
    print(f"{len(images)} images, {len(outputs):,} questions, {sum(map(len, outputs)):,} steps")
    print(
        f"{len(overlap)} objects: IoU with the best proposal is {overlap.mean():.3f}, least {overlap.min():.3f}\n"
    )
    print(
        "| module | precision | recall | F1 | attention on boxes | attention on masks |\n" + "|---" * 6 + "|"
    )
    for name in [*faithful["by_module"], "all"]:
        own, *attended = (each["by_module"].get(name, each) for each in (faithful, on_boxes, on_masks))
        cells = [f"{own[each]:.4f}" for each in ("precision", "recall", "f1")]
        cells += [f"{each['precision']:.4f}, {each['recall']:.4f}" for each in attended]
        print(f"| {name} | {' | '.join(cells)} |")
    found = on_boxes["precision"], on_boxes["recall"], faithful["f1"]
    for (name, target), value in zip(TARGETS.items(), found, strict=True):
        print(f"{name}: {value:.4f} {'meets' if value >= target else 'MISSES'} the target of {target}")


if __name__ == "__main__":
    main()
