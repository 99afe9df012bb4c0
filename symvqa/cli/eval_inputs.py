"""The options of `symvqa eval`'s metrics. Every file is read or checked here, before the long run."""

from __future__ import annotations

import argparse
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from symvqa.cli import options
from symvqa.datasets.documents import Document
from symvqa.datasets.format import Format, Option, format_of
from symvqa.datasets.predictions import read_contrast_sets
from symvqa.datasets.question_files import joined, question_format, read_questions
from symvqa.datasets.questions import Questions
from symvqa.datasets.registry import FORMATS
from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.scenes.records import NamedScenes
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError

if TYPE_CHECKING:
    from symvqa.evaluation.running import Read
    from symvqa.evaluation.summary import RunSettings
    from symvqa.evaluation.system import System

_FILES = ("images", "from_predictions", "true_scenes", "training_scenes", "contrast_sets")
_RUNNING = (
    "numbering",
    "from_text",
    "parser",
    "perception",
    "predictions",
    "true_scenes",
    "training_scenes",
    "gold_boxes",
)


def add_metrics(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("further metrics").add_argument
    add(
        "--diagnostics",
        action="store_true",
        help="also measure context swap and relations dropped, and say what the other metrics lack",
    )
    add(
        "--true-scenes",
        metavar="FILE",
        help="true scenes, for faithfulness, attention and each mistake's fault; implies --diagnostics",
    )
    add(
        "--training-scenes",
        metavar="FILE",
        help="the scenes that perception was trained on, for entanglement; needs --true-scenes",
    )
    add(
        "--sample",
        type=int,
        default=2000,
        metavar="N",
        help="the most questions that diagnostics run again (default: %(default)s)",
    )
    for option in (option for format in FORMATS for option in format.options):
        add(_flag(option.name), nargs=len(option.files), metavar=option.files, help=option.help)
    add(
        "--contrast-sets",
        metavar="FILE",
        help="JSON lists of question ids, such as [[0, 1], [2, 3]], for contrast consistency",
    )
    add(
        "--trained-on",
        metavar="FILE",
        help="for relative degrade: which of --questions, one file for each variant, is the model's own",
    )


def check_options(arguments: argparse.Namespace) -> None:
    if arguments.from_predictions is not None:
        for name in (option for option in _RUNNING if getattr(arguments, option)):
            raise InputError(f"--from-predictions runs nothing, so {_flag(name)} has no use")
    if arguments.parser is not None and not arguments.from_text:
        raise InputError("--parser reads the questions' texts, so it needs --from-text")
    if arguments.training_scenes is not None and arguments.true_scenes is None:
        raise InputError("--training-scenes is for entanglement, which needs --true-scenes too")
    if arguments.encodings is not None and arguments.images is None:
        raise InputError("--encodings keeps encoded photographs, so it needs --images")
    if arguments.sample < 1:
        raise InputError("--sample is a number of questions, 1 or more")


def check_outputs(arguments: argparse.Namespace) -> None:
    outputs = {f"--{name}": out for name in ("predictions", "html") if (out := getattr(arguments, name))}
    if len({os.path.realpath(out) for out in outputs.values()}) < len(outputs):
        raise InputError(f"{arguments.html}: --html and --predictions need a file each")
    inputs = [*arguments.questions, *options.inputs(arguments)]
    inputs += [path for *_, paths in _format_options(arguments) for path in paths]
    for option, out in outputs.items():
        options.check_output(option, out, [*inputs, *(getattr(arguments, file) for file in _FILES)])


def read(arguments: argparse.Namespace) -> tuple[System | None, list[Questions], RunSettings]:
    """What is to be run, if anything is; the questions; and what else the metrics need."""
    from symvqa.evaluation.summary import RunSettings

    documents = [Document(path) for path in arguments.questions]
    if (arguments.domain, arguments.perception, arguments.parser) == (None,) * 3:
        named = question_format(documents[0]).domain
        # Images go to the shipped CLEVR model, unless the questions have words of their own, or parts.
        if arguments.images is None or (own := load_domain(named)).open or own.owners:
            arguments.domain = named
    scenes = _scenes(arguments) if (arguments.from_predictions, arguments.modules) == (None, None) else None
    domain = scenes.domain if scenes else options.chosen_domain(arguments)
    files = joined([read_questions(document, domain) for document in documents])
    system, given = _system(arguments, scenes, files) if scenes else (None, dict[str, Any]())
    names = [file.name for file in files]
    if arguments.trained_on is not None:
        same = [Path(name).samefile(arguments.trained_on) for name in names]
        if True not in same or len(same) < 2:
            raise InputError(
                "--trained-on names one of two or more files in --questions, one for each variant"
            )
        given["trained_on"] = same.index(True)
    if arguments.contrast_sets is not None:
        given["contrast_sets"] = read_contrast_sets(arguments.contrast_sets, files)
    given["options"] = {}
    for format, option, paths in _format_options(arguments):
        if format is not format_of(files):
            raise InputError(f"{_flag(option.name)} is for questions that are all in {format.name}'s format")
        given["options"][option.name] = option.read(files, *paths)
    diagnosed = arguments.sample if arguments.diagnostics or arguments.true_scenes is not None else 0
    return system, files, RunSettings(names, diagnosed=diagnosed, **given)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _format_options(arguments: argparse.Namespace) -> list[tuple[Format, Option, list[str]]]:
    """Those that were given."""
    listed = ((format, option) for format in FORMATS for option in format.options)
    return [(format, option, paths) for format, option in listed if (paths := vars(arguments)[option.name])]


def _scenes(arguments: argparse.Namespace) -> NamedScenes:
    domain = options.chosen_domain(arguments)
    if arguments.scenes is not None:
        return SceneFile(arguments.scenes, domain, arguments.numbering)
    from symvqa.models.perception.folder import ImageFolder
    from symvqa.models.perception.seeing import load_perception
    from symvqa.models.photographs.seeing import Photographs

    perception = load_perception(arguments.perception, domain)
    if isinstance(perception, Photographs):
        perception.encodings.folder = arguments.encodings
    elif arguments.encodings:
        raise InputError("--encodings is for the detector of photographs; choose it with --domain")
    return ImageFolder(arguments.images, perception)


def _system(
    arguments: argparse.Namespace, scenes: NamedScenes, files: list[Questions]
) -> tuple[System, dict[str, Any]]:
    from symvqa.evaluation.system import System
    from symvqa.inference.semantics import find_semantics

    # An image that a results file lacks is empty. If it lacks them all, it is of other images.
    if scenes.omits_empty and any((file.scene_index(scenes.images) >= 0).any() for file in files):
        added = scenes.add_undetected([image for file in files for image in file.images])
        if added:
            print(
                f"note: {arguments.scenes} has no box in {added:,} of the images, so they are empty",
                file=sys.stderr,
            )
    domain, read, truth, training = options.chosen_domain(arguments), None, None, None
    if arguments.from_text:
        from symvqa.models.parser.parser import load_parser

        confidence = 0 if format_of(files).well_posed else None
        read = cast(
            "Read", partial(load_parser(arguments.parser, scenes.domain).parse, confidence=confidence)
        )
    if arguments.true_scenes is not None:
        from symvqa.evaluation.true_scenes import TrueScenes

        truth = TrueScenes(SceneFile(arguments.true_scenes, domain), scenes)
    if arguments.training_scenes is not None:
        training = SceneFile(arguments.training_scenes, domain)
    # The objects that a search finds differ from one question to the next.
    renumber = truth.numbers if truth and not scenes.searches else None
    return System(scenes, find_semantics(arguments.semantics), read, renumber), {
        "truth": truth,
        "training": training,
    }
