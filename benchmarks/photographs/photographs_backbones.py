"""What other backbones would add to OWL-ViT, and at what cost. It needs `transformers` and `timm`.

    python -m benchmarks.photographs.photographs_backbones --data DIR [--encodings DIR]

SigLIP and OWL-ViT choose an attribute's value, for the box that OWL-ViT gives a question's noun in
gqa/dev. DINOv2 and OWL-ViT name COCO's boxes by their nearest neighbour in another photograph. DETR counts.
"""

import json
import time
from collections import Counter
from pathlib import Path

import numpy as np

import symvqa
from benchmarks.command_line import Options, installed
from symvqa.datasets.gqa.steps import read_steps
from symvqa.datasets.inputs.images import read_image
from symvqa.scenes.geometry import areas, overlaps

with installed("torch transformers timm"):
    import torch
    import transformers

NEEDS = ("gqa/dev/questions.json", "gqa/dev/images", "coco/instances.json", "coco/images")
HELD_OUT = 200


def pixels(picture, size, mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225)):
    levels = (np.asarray(picture.resize(size)) / 255 - mean) / deviation
    return torch.tensor(levels, dtype=torch.float32).permute(2, 0, 1)[None]


def timed(network, given):
    start = time.process_time()
    with torch.autocast("cpu", torch.bfloat16):
        return network(given), time.process_time() - start


def attributes(detector, data, most):
    name, types = "google/siglip-base-patch16-224", {a.name: a.values for a in detector.domain.attributes}
    model, tokenizer = (
        transformers.SiglipModel.from_pretrained(name),
        transformers.PreTrainedTokenizerFast.from_pretrained(name),
    )
    rows, texts = [], {}
    for record in json.loads((data / "gqa/dev/questions.json").read_text()).values():
        first, *rest = read_steps(record["semanticStr"])
        if len(rest) != 1 or rest[0].argument not in ("color", "material") or len(rows) == most:
            continue
        picture = read_image(data / f"gqa/dev/images/{record['imageId']}.jpg")
        photo, values = detector.look(picture), types[rest[0].argument]
        if values not in texts:
            ids = tokenizer([f"a {value} thing" for value in values], padding="max_length", max_length=64)
            texts[values] = torch.nn.functional.normalize(
                model.text_model(torch.tensor(ids.input_ids)).pooler_output
            )
        at = photo.logits([first.argument]).argmax(0)
        crop = picture.crop(tuple(photo.boxes[at[0]] * np.tile(photo.size, 2) + [-1, -1, 1, 1]))
        seen, seconds = timed(model.vision_model, pixels(crop, (224, 224), 0.5, 0.5))
        theirs = (torch.nn.functional.normalize(seen.pooler_output.float()) @ texts[values].T)[0].numpy()
        ours, priors = photo.logits(values, at)[0], photo.english.priors
        prior = np.log(priors.values(priors.nearness([first.argument]))[0, priors.columns(values)]) / 2
        ours, theirs = ((scores - scores.mean()) / scores.std() for scores in (ours, theirs))
        choices = (ours + prior, theirs + prior, (ours + theirs) / 2 + prior)
        rows.append([*(values[scores.argmax()] == record["answer"] for scores in choices), seconds])
    ours, theirs, both, seconds = np.mean(rows, 0)
    print(f"{len(rows)} values: OWL-ViT {ours:.0%}, SigLIP {theirs:.0%}, both {both:.0%}; {seconds:.2f} s")


def names(detector, data, coco, images):
    model, rows, seconds = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small"), [], []
    for image in images:
        picture = read_image(data / "coco/images" / image["file_name"])
        (seen, spent), photo = timed(model, pixels(picture, (448, 448))), detector.look(picture)
        grid = seen.last_hidden_state[0, 1:].float().reshape(32, 32, -1).numpy()
        seconds.append(spent)
        for box in (box for box in coco["annotations"] if box["image_id"] == image["id"]):
            corners = np.cumsum(np.reshape(box["bbox"], (2, 2)), 0).ravel() / np.tile(photo.size, 2)
            boxes = np.vstack([corners, photo.boxes])
            shared = np.maximum(overlaps(boxes)[0], 0).prod(-1)
            patch = (shared / (areas(boxes) + areas(corners) - shared + 1e-9))[1:].argmax()
            left, top, right, bottom = (corners * 32).astype(int).clip(0, 31)
            pooled = grid[top : bottom + 1, left : right + 1].mean((0, 1))
            rows.append(
                (
                    image["id"],
                    box["category_id"],
                    photo.patches.embeddings[patch],
                    pooled / np.linalg.norm(pooled),
                )
            )
    owners, kinds, *embeddings = map(np.array, zip(*rows, strict=True))
    nearest = (np.where(owners[:, None] == owners, -1, rows @ rows.T).argmax(1) for rows in embeddings)
    ours, theirs = (np.mean(kinds[found] == kinds) for found in nearest)
    print(f"{len(kinds)} boxes: OWL-ViT {ours:.0%}, DINOv2 {theirs:.0%}; {np.mean(seconds):.2f} s an image")


def counts(detector, data, coco, images):
    model, rows, seconds = (
        transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
        [],
        [],
    )
    called = {category["id"]: category["name"] for category in coco["categories"]}
    for image in images:
        picture = read_image(data / "coco/images" / image["file_name"])
        seen, spent = timed(model, pixels(picture, picture.size))
        chances = seen.logits[0].float().softmax(-1).numpy()
        seconds.append(spent)
        for kind, n in Counter(
            box["category_id"] for box in coco["annotations"] if box["image_id"] == image["id"]
        ).items():
            if n <= 8:
                program = f'select("{called[kind]}") | count'.replace('"orange"', "name.orange")
                ours = symvqa.run(program, detector.scene(picture, program)).answer
                rows.append((ours == str(n), (chances[:, kind] > 0.8).sum() == n))
    ours, theirs = np.mean(rows, 0)
    print(f"{len(rows)} counts: OWL-ViT {ours:.0%}, DETR {theirs:.0%}; {np.mean(seconds):.2f} s an image")


def main():
    parser = Options(__doc__, NEEDS, photos=True)
    parser.add_argument("--encodings", type=Path)
    parser.add_argument("--images", type=int, default=40)
    arguments = parser.parse_args()
    detector, data = symvqa.load_perception(domain="gqa"), arguments.data
    detector.encodings.folder = arguments.encodings
    coco = json.loads((data / "coco/instances.json").read_text())
    images = sorted(coco["images"], key=lambda image: image["id"])[-HELD_OUT:][: arguments.images]
    with torch.inference_mode():
        attributes(detector, data, 2 * arguments.images)
        names(detector, data, coco, images)
        counts(detector, data, coco, images)


if __name__ == "__main__":
    main()
