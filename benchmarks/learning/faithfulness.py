"""Faithfulness and attention of every Set and Object step, from real CLEVR images.

    python -m benchmarks.learning.faithfulness --data DIR [--split val] [--perception DIR] [--noise 150]

The gold boxes and masks come from the true scenes' geometry, and the gold steps from the true scenes.
"""

import tempfile
from pathlib import Path

import numpy as np

import symvqa
from benchmarks.command_line import Options
from benchmarks.learning.perception import HELD_OUT, files_of, noisy, pictured_scenes, workload
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation import attention, faithfulness
from symvqa.evaluation.diagnostics.truth import module_outputs
from symvqa.evaluation.grounding import box_iou
from symvqa.evaluation.system import System
from symvqa.evaluation.true_scenes import TrueScenes, present
from symvqa.models.perception.folder import ImageFolder
from symvqa.scenes.geometry import centres
from symvqa.synthetic import render
from symvqa.synthetic.camera import HEIGHT, WIDTH


def centres_of_mass(boxes):
    """Of each box's inscribed ellipse, less those of the objects in front: the ones whose foot is lower."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    points, free = centres(boxes), np.ones((HEIGHT, WIDTH), bool)
    for at in np.argsort(-boxes[:, 3]):
        (x, y), (across, down) = points[at], (boxes[at, 2:] - boxes[at, :2]) / 2
        inside = free & (((columns - x) / across) ** 2 + ((rows - y) / down) ** 2 <= 1)
        points[at] = (columns[inside].mean(), rows[inside].mean()) if inside.any() else points[at]
        free &= ~inside
    return points


def attention_on_masks(outputs, index, truth, masks, locate):
    """With a point in place of each predicted box, and its object's visible pixels in place of a gold one."""
    boxes = [truth.proposals(at)[present(truth.seen.scenes([at]))] for at in range(len(masks))]
    points = list(map(locate, boxes))
    return attention(
        [
            output._replace(
                boxes=points[at][box_iou(output.boxes, boxes[at]).argmax(1)],
                gold=masks[at][box_iou(output.gold, truth.gold(at)).argmax(1)],
            )
            for output in output
        ]
        for output, at in zip(outputs, index.tolist(), strict=True)
    )


def main():
    parser = Options(__doc__, lambda given: files_of(given.split))
    parser.add_argument("--split", default="val", choices=HELD_OUT)
    parser.add_argument("--perception")
    parser.add_argument("--noise", type=float, default=0, help="its deviation, in levels of 255")
    arguments = parser.parse_args()
    images, questions, index = workload(arguments.data, arguments.split)
    records = pictured_scenes(arguments.data / "clevr" / arguments.split)
    records = [record | {"image_filename": f"{at:04}"} for at, record in enumerate(records[-len(images) :])]
    with tempfile.TemporaryDirectory() as scratch:
        for record, image in zip(records, images, strict=True):
            image.frombytes(noisy(arguments.noise)(image).tobytes())
            image.save(Path(scratch, record["image_filename"] + ".bmp"))
        seen = ImageFolder(scratch, symvqa.load_perception(arguments.perception))
        truth = TrueScenes(SceneFile(records, seen.domain), seen)
        outputs = module_outputs(System(seen), truth, questions.programs, index)

    masks = [render(record).masks for record in records]
    faithful = faithfulness(outputs)
    attended = {
        "box centres on gold boxes": attention(outputs),
        "centres of mass on masks": attention_on_masks(outputs, index, truth, masks, centres_of_mass),
        "box centres on masks": attention_on_masks(outputs, index, truth, masks, centres),
    }
    overlap = np.concatenate(
        [box_iou(truth.proposals(at), truth.gold(at)).max(0) for at in range(len(images))]
    )
    print(f"{len(images)} images, {len(outputs):,} questions, {sum(map(len, outputs)):,} steps")
    print(f"{len(overlap)} objects, whose best proposals have a mean IoU of {overlap.mean():.3f}\n")
    print("| faithfulness | precision | recall | F1 (target 0.98) |\n|---|---|---|---|")
    for name, scores in (faithful["by_module"] | {"all": faithful}).items():
        print(f"| {name} | {scores['precision']:.4f} | {scores['recall']:.4f} | {scores['f1']:.4f} |")
    print("\n| attention | precision (target 0.99) | recall (target 0.99) |\n|---|---|---|")
    for name, scores in attended.items():
        print(f"| {name} | {scores['precision']:.4f} | {scores['recall']:.4f} |")


if __name__ == "__main__":
    main()
