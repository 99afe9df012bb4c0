"""`symvqa run`: one program on one scene or image."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from symvqa.cli import options, reporting
from symvqa.language.errors import InputError

if TYPE_CHECKING:
    from symvqa.datasets.scene_files import SceneFile
    from symvqa.executor.scenes import Scenes
    from symvqa.language.domain import Domain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_program(parser)
    options.add_scenes(parser, "--image", metavar="FILE", help="a picture, for the perception model to read")
    options.add_execution(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--index", type=int, metavar="I", help="the scene's position in the file, from 0")
    which.add_argument("--image-id", metavar="ID", help="the scene's image_id, image_index or image_filename")
    options.add_min_validity(parser)


def main(arguments: argparse.Namespace) -> int:
    from symvqa.datasets.gqa.entries import has_graphs

    # Scene graphs bring words of their own, which the program may use.
    graphs = arguments.scenes is not None and has_graphs(arguments.scenes)
    read = _scene(arguments, options.chosen_domain(arguments)) if graphs else None
    program = options.read_program(arguments, read[0].domain if read else None)
    options.check_min_validity(arguments)

    from symvqa.cli.cache import use_cache
    from symvqa.executor.answering import run

    use_cache()
    scene, lacks = read or _scene(arguments, program.domain)
    answer = run(program, scene, semantics=arguments.semantics, min_validity=arguments.min_validity)
    content, text = reporting.report(answer, program, scene, arguments, lacks)
    print(json.dumps(content) if arguments.json else text)
    return int(answer.status != "ok")


def _scene(arguments: argparse.Namespace, domain: Domain) -> tuple[Scenes, Callable[[str], str]]:
    """The scene, and what says that it lacks some facts."""
    if arguments.image is not None:
        if arguments.index is not None or arguments.image_id is not None:
            raise InputError("--index and --image-id choose among --scenes, so they have no use with --image")
        from symvqa.models.perception.seeing import load_perception

        scene = load_perception(arguments.perception, domain).scene(arguments.image)
        return scene, reporting.UNSEEN.format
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
