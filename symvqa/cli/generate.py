"""Generate scenes, questions and images in CLEVR's format, or in Super-CLEVR-3D's."""

import argparse
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from symvqa.language.errors import InputError
from symvqa.synthetic.options import (
    MAX_OBJECTS,
    Cogent,
    Complexity,
    Composition,
    Distribution,
    SceneOptions,
    VehicleOptions,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="the folder to write")
    add("--scenes", required=True, type=int, metavar="N", help="how many scenes")
    add("--images", action="store_true", help="also draw images, with masks, boxes and visibility")
    add(
        "--image-size",
        type=int,
        nargs=2,
        metavar=("WIDTH", "HEIGHT"),
        help="with --images (default: 480 320)",
    )
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same data (default: 0)")
    add("--split", default="train", metavar="NAME", help="each split has its own scenes (default: train)")
    add("--overwrite", action="store_true", help="replace a data set that was generated in DIR")
    add("--json", action="store_true", help="print the summary as one JSON object")

    # Each option below is the field of that name in SceneOptions or QuestionOptions, which hold the defaults.
    add = parser.add_argument_group("scenes").add_argument
    add(
        "--vehicles",
        action="store_true",
        help="3 to 6 vehicles with parts, pose and occlusion (default: CLEVR's objects)",
    )
    add("--min-objects", type=int, metavar="N", help=f"in a scene (default: {SceneOptions.min_objects})")
    add(
        "--max-objects",
        type=int,
        metavar="N",
        help=f"in a scene, up to {MAX_OBJECTS} (default: {SceneOptions.max_objects}, "
        f"or {VehicleOptions.max_objects} with --vehicles)",
    )
    add(
        "--complexity",
        choices=get_args(Complexity),
        help="mid adds textures, hard also clutter (default: easy)",
    )
    add("--distribution", choices=get_args(Distribution), help="how often concepts occur (default: balanced)")
    add("--composition", choices=get_args(Composition), help="how colour depends on shape (default: co-0)")
    add(
        "--cogent",
        choices=get_args(Cogent),
        help="keep to the colours of a CLEVR-CoGenT condition (default: any colours)",
    )
    add(
        "--crowding",
        type=float,
        metavar="P",
        help="the chance that an object lines up with another "
        f"(default: {SceneOptions.crowding}, or {VehicleOptions.crowding} with --vehicles)",
    )
    add(
        "--occluded",
        action="store_true",
        help="keep only scenes with a mostly hidden object (default: False)",
    )
    add(
        "--min-visible-pixels",
        type=int,
        metavar="N",
        help=f"the least that each object shows at 480x320 (default: {SceneOptions.min_visible_pixels})",
    )

    # QuestionOptions checks these choices: importing it here would load the whole generator for `--help`.
    add = parser.add_argument_group("questions").add_argument
    add(
        "--questions-per-scene",
        dest="per_scene",
        type=int,
        metavar="N",
        help="the most questions about each scene (default: 10)",
    )
    add(
        "--templates",
        type=Path,
        metavar="DIR",
        help="templates in CLEVR's format (default: symvqa's own grammar)",
    )
    add("--redundancy", metavar="{rd-,rd,rd+}", help="how much descriptions say beyond need (default: rd)")
    add("--length", metavar="{any,short,long}", help="keep to short or to long programs (default: any)")
    add(
        "--language",
        metavar="{full,clevr}",
        help="full uses every operation, not just CLEVR's (default: clevr)",
    )


def main(arguments: argparse.Namespace) -> int:
    from symvqa.synthetic import QuestionOptions, generate
    from symvqa.synthetic.camera import HEIGHT, WIDTH

    if not arguments.out:
        raise InputError("--out is empty; name a folder, or `.` for the current one")
    if arguments.image_size and not arguments.images:
        raise InputError("--image-size has no effect without --images; add --images")
    if arguments.images or arguments.vehicles:
        from symvqa.cli.cache import use_cache

        use_cache()
    width, height = arguments.image_size or (WIDTH, HEIGHT)
    question_options = _options(QuestionOptions, arguments)
    with _unwinding_on_termination():
        summary = generate(
            arguments.out,
            arguments.scenes,
            seed=arguments.seed,
            split=arguments.split,
            images=arguments.images,
            image_size=(width, height),
            scene_options=_options(VehicleOptions if arguments.vehicles else SceneOptions, arguments),
            question_options=question_options,
            overwrite=arguments.overwrite,
            progress=True,
        )
    if summary.questions < (wanted := summary.scenes * question_options.per_scene):
        print(
            f"note: found only {summary.questions:,} of the {wanted:,} questions asked for; "
            "scenes with more objects allow more",
            file=sys.stderr,
        )
    if arguments.json:
        print(json.dumps(summary._asdict(), default=str))
    else:
        counts = {"scene": summary.scenes, "question": summary.questions, "image": summary.images}
        parts = [f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count]
        print(f"Wrote {', '.join(parts)} to {arguments.out}")
    return 0


def _options(kind: type[Any], arguments: argparse.Namespace) -> Any:
    """An options class, filled in from the arguments that were given."""
    given = {field.name: getattr(arguments, field.name, None) for field in fields(kind)}
    return kind(**{name: value for name, value in given.items() if value is not None})


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let a run that a scheduler or `timeout` stops remove its partial files, as it does on Ctrl-C."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
