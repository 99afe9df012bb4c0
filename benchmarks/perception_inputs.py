"""The same pictures saved in other ways, and pictures that are not CLEVR's at all.

python benchmarks/perception_inputs.py [--split val] [--perception DIR]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from perception import DATA, HELD_OUT, workload
from PIL import Image, ImageOps

import symvqa


def saved(suffix, change=lambda image: image, **options):
    def save(image, stem):
        change(image).save(stem.with_suffix(suffix), **options)
        return stem.with_suffix(suffix)

    return save


def turned_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def extended(image):
    return Image.fromarray(np.pad(image, ((80, 80), (0, 0), (0, 0)), "edge"))


FORMS = {
    "PNG": saved(".png"),
    "RGBA": saved(".png", lambda image: image.convert("RGBA")),
    "JPEG, quality 75": saved(".jpg", quality=75),
    "WebP, quality 80": saved(".webp", quality=80),
    "adaptive palette": saved(".png", lambda image: image.quantize(256)),
    "dithered web palette": saved(".png", lambda image: image.convert("P")),
    "JPEG turned by EXIF": saved(
        ".jpg", lambda image: image.rotate(90, expand=True), exif=turned_exif(), quality=95
    ),
    "1920x1280": saved(".png", lambda image: image.resize((1920, 1280)), compress_level=1),
    "320x213": saved(".png", lambda image: image.resize((320, 213))),
    "240x160": saved(".png", lambda image: image.resize((240, 160))),
    "square, white bars": saved(".png", lambda image: ImageOps.pad(image, (480, 480), color="white")),
    "2:1, grey bars": saved(".png", lambda image: ImageOps.pad(image, (640, 320), color=(115, 115, 115))),
    "square, floor extended": saved(".png", extended),
    "cropped to 480x290": saved(".png", lambda image: image.crop((0, 10, 480, 300))),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val", choices=HELD_OUT)
    parser.add_argument("--perception")
    arguments = parser.parse_args()
    images, questions, index = workload(arguments.split)
    perception, programs, first = symvqa.load_perception(arguments.perception), questions.pack(), None
    print("| saved as | same answer as PNG | accuracy |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, save in FORMS.items():
            scenes = perception.scenes(save(image, Path(scratch, str(at))) for at, image in enumerate(images))
            answers = np.array(symvqa.execute(programs, scenes, index).answers(), object)
            first = answers if first is None else first
            print(
                f"| {name} | {np.mean(answers == first):.2%} | {np.mean(answers == questions.answers):.2%} |"
            )
    for name in ("gqa", "superclevr"):
        refusals = perception.scenes(sorted((DATA / name / "images").iterdir())).refusal
        print(f"\n{name}: refused {np.count_nonzero(refusals)} of {len(refusals)} images")


if __name__ == "__main__":
    main()
