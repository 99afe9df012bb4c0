"""`symvqa run`: one program on one scene or image."""

from __future__ import annotations

import argparse
import dataclasses
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from symvqa.cli import options
from symvqa.executor.semantics import MIN_VALIDITY
from symvqa.language.errors import InputError, listing

if TYPE_CHECKING:
    from symvqa.datasets.scene_files import SceneFile
    from symvqa.executor.answering import Answer, Found
    from symvqa.executor.scenes import Scenes
    from symvqa.language.domain import Domain

_SHOWN = 10

REFUSALS = {
    "out_of_domain": "the picture is not like those that the perception model was trained on",
    "too_many_objects": "the picture has more objects than the perception model has room for",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_program(parser)
    options.add_scenes(parser, "--image", metavar="FILE", help="a picture, for the perception model to read")
    options.add_execution(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--index", type=int, metavar="I", help="the scene's position in the file, from 0")
    which.add_argument("--image-id", metavar="ID", help="the scene's image_id, image_index or image_filename")
    parser.add_argument(
        "--min-validity",
        type=float,
        default=MIN_VALIDITY,
        metavar="P",
        help="give no answer if the presuppositions are less likely than this (default: %(default)s)",
    )


def main(arguments: argparse.Namespace) -> int:
    program = options.read_program(arguments)
    if not 0 <= arguments.min_validity <= 1:
        raise InputError("--min-validity is a probability, from 0 to 1")

    from symvqa.cli.cache import use_cache
    from symvqa.executor.answering import run
    from symvqa.executor.causes import failing_step, missing_facts

    use_cache()
    scene, lacks = _scene(arguments, program.domain)
    answer = run(program, scene, semantics=arguments.semantics, min_validity=arguments.min_validity)
    if answer.status == "missing_facts":
        raise InputError(lacks(listing(missing_facts(program, scene))))
    failure = (
        None
        if answer.status == "ok" or answer.status in REFUSALS
        else failing_step(program, scene, arguments.semantics, arguments.min_validity)
    )
    if arguments.json:
        content = dataclasses.asdict(answer) | {"objects": [each._asdict() for each in answer.objects]}
        cause = failure and {
            "step": failure.step,
            "candidates": [each._asdict() for each in failure.candidates],
        }
        print(json.dumps(content | {"program": str(program), "cause": cause}))
    elif answer.status in REFUSALS:
        print(f"no answer: {REFUSALS[answer.status]}")
    elif failure:
        print(f"no answer: {answer.status.replace('_', ' ')} (validity {answer.validity:.3g})")
        print(f"`{failure.step}` needs {failure.needs}")
        if failure.candidates:
            print("its likeliest objects:", *map(_object_line, failure.candidates), sep="\n")
    else:
        print(_report(answer))
    return int(answer.status != "ok")


def _scene(arguments: argparse.Namespace, domain: Domain) -> tuple[Scenes, Callable[[str], str]]:
    """The scene, and what says that it lacks some facts."""
    if arguments.image is not None:
        if arguments.index is not None or arguments.image_id is not None:
            raise InputError("--index and --image-id choose among --scenes, so they have no use with --image")
        from symvqa.models.perception.seeing import load_perception

        scene = load_perception(arguments.perception, domain).scene(arguments.image)
        return scene, "the program needs {}, which the perception model was not trained on".format
    from symvqa.datasets.scene_files import SceneFile

    file = SceneFile(arguments.scenes, domain)
    position = _position(file, arguments)
    place = f"{file.name}: scenes[{position}]"
    scene = file.scenes([position]).reshape(())
    return scene, lambda facts: f"{place}: the program needs {facts}, which the scene lacks"


def _position(file: SceneFile, arguments: argparse.Namespace) -> int:
    if arguments.image_id is None:
        if not 0 <= (index := arguments.index or 0) < len(file.records):
            raise InputError(f"{file.name}: there is no scene {index}; the last is {len(file.records) - 1}")
        return index
    found = [
        at for at, image in enumerate(file.images) if arguments.image_id in (image.filename, str(image.id))
    ]
    if len(found) != 1:
        raise InputError(f"{file.name}: {len(found) or 'no'} scenes are of the image `{arguments.image_id}`")
    return found[0]


def _report(answer: Answer) -> str:
    lines = [f"{answer.answer}  (probability {answer.probability:.3f}, validity {answer.validity:.3g})"]
    lines += map(_object_line, answer.objects)
    shown = {each.index for each in answer.objects}
    others = [
        (name, weight) for name, weight in answer.distribution.items() if weight >= 5e-4 and name not in shown
    ]
    if len(others) > 1 or (others and not isinstance(answer.answer, str)):
        lines += [
            f"  {weight:.3f}  {name if isinstance(name, str) else f'object {name}'}"
            for name, weight in others[:_SHOWN]
        ]
    return "\n".join(lines)


def _object_line(found: Found) -> str:
    details = [
        f"{name} {json.dumps(value, ensure_ascii=False)}"
        for name, value in (("id", found.id), ("box", found.box))
        if value is not None
    ]
    return "  ".join([f"  {found.probability:.3f}", f"object {found.index}", *details])
