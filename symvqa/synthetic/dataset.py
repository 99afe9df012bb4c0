"""Generated data sets have the files and fields of CLEVR v1.0, with each record on a line of its own.

`scenes.json` is `{"info": {...}, "scenes": [...]}`, and `questions.json` is likewise. Images are RGB, and
masks 8-bit grey. `--images` changes no scene and no question. These fields are added:

| in | field | meaning |
|---|---|---|
| `info` | `generator`, `format_version` | `"symvqa"` and 1. CLEVR's `date` and `license` are left out |
| | `seed`, `scene_count`, `scene_options`, `question_options` | The request |
| | `image_size` | Null without images |
| scene | `camera`, `render_seed` | The camera's position; the seed of the lamps, stains and grain |
| | `clutter` | With `hard`: the sticks on the floor, which count as background |
| object | `texture` | With `mid` and `hard` |
| | `box` | With images: (x0, y0, x1, y1) round the visible pixels, x1 and y1 exclusive, or zeros |
| | `visible_pixels` | With images: the area of the mask |
| | `visibility` | With images: that area over the unoccluded area within the frame |
| question | `program_text` | A symvqa program, in place of `program` if CLEVR's functions cannot say it |

Only `--language full` writes `program_text`, which other tools do not read.

Vehicles have Super-CLEVR-3D's ids, fields and file names (`superCLEVR_train_000000.png`):

| field | content |
|---|---|
| `parts` | Two parts, or fewer if fewer show 80 pixels, with their own material and a colour not the body's |
| `rotation`, `pose_degree`, `pose` | A random heading, in degrees |
| `occlusion` | Traced at 480x320. Partly hidden means over 15 pixels hidden and over 15 visible. No masks |
| `hidden_share` | Of the vehicle's pixels, in place of `visibility` |
| a question's `kind` | `pose`, `parts`, `occlusion` or `part occlusion` |
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import UNSET
from tqdm import tqdm

from symvqa.language.errors import InputError
from symvqa.synthetic import layout
from symvqa.synthetic.camera import HEIGHT, WIDTH, check_size, rescale
from symvqa.synthetic.options import SceneOptions, VehicleOptions
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions
from symvqa.synthetic.scenes import sample_scene
from symvqa.synthetic.staging import staged
from symvqa.synthetic.vehicles.questions import VehicleQuestions

if TYPE_CHECKING:
    from symvqa.synthetic.rendering import Rendering

Record = dict[str, Any]

_SCENE_OPTIONS, _QUESTION_OPTIONS = SceneOptions(), QuestionOptions()
_PATIENCE = 100  # Scenes without a single question, after which a request counts as impossible.
_SPLIT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")


class Example(NamedTuple):
    """A `scene` and its `questions`, as records of CLEVR's files, and with `images` its `rendering`."""

    scene: Record
    questions: list[Record]
    rendering: Rendering | None


class Summary(NamedTuple):
    """Where a data set was written, and how much it holds."""

    out: Path
    scenes: int
    questions: int
    images: int


def examples(
    scenes: int | None = None,
    *,
    seed: int = 0,
    split: str = "train",
    images: bool = False,
    image_size: tuple[int, int] = (WIDTH, HEIGHT),
    scene_options: SceneOptions = _SCENE_OPTIONS,
    question_options: QuestionOptions = _QUESTION_OPTIONS,
) -> Iterator[Example]:
    """Examples made one at a time. A shorter run gives the start of a longer one.

    Args:
        scenes: How many; None for an endless stream.
        seed: Fixes everything that is drawn at random.
        split: The name in records and file names. Splits of one seed have different scenes.
        images: Also draw each scene, and give its objects a `box`, `visible_pixels` and `visibility`.
        image_size: Width and height. The horizontal field of view is the same at every size, so a shape wider
            than 3:2 would cut off objects, and is refused.
        scene_options: The number of objects, and the shifts of scenes. `VehicleOptions` give vehicles.
        question_options: The number and source of questions, and their shifts.

    >>> scene, questions, rendering = next(examples(split="val"))
    >>> scene["image_filename"], questions[1]["question_index"], rendering
    ('CLEVR_val_000000.png', 1, None)
    """
    _check(scenes, seed, split, image_size)
    if not isinstance(scene_options, SceneOptions) or not isinstance(question_options, QuestionOptions):
        raise InputError(
            "give scene_options as `SceneOptions(...)` and question_options as `QuestionOptions(...)`"
        )
    indices = itertools.count() if scenes is None else range(scenes)
    records = (_record(f"{split} {seed}", index, scene_options, split) for index in indices)
    pairs = _drawn(records, *image_size) if images else ((scene, None) for scene in records)
    asker = VehicleQuestions if isinstance(scene_options, VehicleOptions) else QuestionGenerator
    return _asked(pairs, asker(question_options, seed))


def generate(
    out: str | os.PathLike[str],
    scenes: int,
    *,
    seed: int = 0,
    split: str = "train",
    images: bool = False,
    image_size: tuple[int, int] = (WIDTH, HEIGHT),
    scene_options: SceneOptions = _SCENE_OPTIONS,
    question_options: QuestionOptions = _QUESTION_OPTIONS,
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """Write `examples` to a folder in CLEVR's release format. A run that fails leaves the folder as it was.

    Args:
        out: Gets `scenes.json` and `questions.json`, and with `images` also `images/` and `masks/`.
        overwrite: Replace a data set that was generated there. No other file is ever replaced or deleted.
        progress: Show a progress bar on standard error, if that is a terminal.
    """
    if scenes is None:
        raise InputError("scenes is None, but a folder cannot hold an endless stream; give a number")
    stream = examples(
        scenes,
        seed=seed,
        split=split,
        images=images,
        image_size=image_size,
        scene_options=scene_options,
        question_options=question_options,
    )
    info = layout.Info(
        split=split,
        generator=layout.GENERATOR,
        format_version=layout.FORMAT_VERSION,
        seed=seed,
        scene_count=scenes,
        image_size=image_size if images else None,
        scene_options=scene_options,
        question_options=question_options,
        vehicles=isinstance(scene_options, VehicleOptions) or UNSET,
    )
    out = Path(os.path.realpath(Path(out).expanduser()))
    with (
        staged(out, info, overwrite=overwrite) as folder,
        tqdm(stream, total=scenes, unit="scene", disable=None if progress else True) as shown,
    ):
        questions = _write(folder, info, shown)
    return Summary(out, scenes, questions, scenes if images else 0)


def _check(scenes: int | None, seed: int, split: str, image_size: tuple[int, int]) -> None:
    if scenes is not None and (not isinstance(scenes, int) or scenes < 1):
        raise InputError(f"scenes is {scenes!r}; give an int, 1 or more")
    if not isinstance(seed, int):
        raise InputError(f"seed is {seed!r}; give an int")
    if not _SPLIT.fullmatch(split):
        raise InputError(
            f"split is {split!r}, but it goes in file names; use up to 40 letters, digits, _ or -"
        )
    width, height = image_size
    check_size(width, height)
    if height < (least := width * HEIGHT // WIDTH):
        raise InputError(
            f"a {width}x{height} image cuts off objects that the questions are about; "
            f"give a height of at least {least}"
        )


def _record(seed: str, index: int, options: SceneOptions, split: str) -> Record:
    if not isinstance(options, VehicleOptions):
        return sample_scene(seed, index, options).to_clevr(split)
    from symvqa.synthetic.vehicles.scenes import sample_vehicles  # Their occlusion is traced with JAX.

    return sample_vehicles(seed, index, options, split)


def _drawn(scenes: Iterable[Record], width: int, height: int) -> Iterator[tuple[Record, Rendering]]:
    """Each scene with its picture, and with what the picture shows of each object."""
    from symvqa.synthetic.rendering import render_many  # Only pictures need JAX.

    scenes, ahead = itertools.tee(scenes)
    for scene, rendering in zip(scenes, render_many(ahead, width=width, height=height), strict=True):
        for index, item in enumerate(scene["objects"]):
            column, row, depth = item["pixel_coords"]
            item["pixel_coords"] = [*map(round, rescale(column, row, width, height)), depth]
            item["box"] = rendering.boxes[index].tolist()
            item["visible_pixels"] = int(rendering.visible_pixels[index])
            if "parts" in item:  # As Super-CLEVR has it. In that domain, `visibility` is an attribute.
                item["pixel_coords"] = [item["pixel_coords"], [width, height]]
            else:
                item["visibility"] = round(float(rendering.visibility[index]), 4)
        yield scene, rendering


def _asked(
    pairs: Iterable[tuple[Record, Rendering | None]], ask: QuestionGenerator | VehicleQuestions
) -> Iterator[Example]:
    count = 0
    for scene, rendering in pairs:
        if ask.options.per_scene and not count and scene["image_index"] == _PATIENCE:
            raise InputError(
                f"no question fits any of the first {_PATIENCE} scenes; allow more objects, "
                "choose another length or other templates, or ask for 0 questions per scene"
            )
        image = {key: scene[key] for key in ("split", "image_index", "image_filename")}
        questions = [
            image | {"question_index": index} | question for index, question in enumerate(ask(scene), count)
        ]
        count += len(questions)
        yield Example(scene, questions, rendering)


def _write(folder: Path, info: layout.Info, stream: Iterable[Example]) -> int:
    """Fill an empty folder, and count the questions."""
    for name in layout.PICTURE_FOLDERS if info.image_size else ():
        (folder / name).mkdir()
    count = 0
    with (
        layout.record_writer(folder / layout.SCENES, info) as write_scene,
        layout.record_writer(folder / layout.QUESTIONS, info) as write_question,
    ):
        for scene, questions, rendering in stream:
            write_scene(scene)
            for question in questions:
                write_question(question)
            count += len(questions)
            if rendering:
                (folder / layout.IMAGES / scene["image_filename"]).write_bytes(rendering.png())
                (folder / layout.MASKS / scene["image_filename"]).write_bytes(rendering.mask_png())
    return count
