"""The options of `symvqa eval`'s metrics. Every file is read or checked here, before the long run."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symvqa.cli import options
from symvqa.language.errors import InputError

if TYPE_CHECKING:
    from symvqa.datasets.question_files import Questions
    from symvqa.evaluation.running import NamedScenes
    from symvqa.evaluation.summary import RunSettings
    from symvqa.evaluation.system import System

_FILES = (
    "images",
    "from_predictions",
    "true_scenes",
    "training_scenes",
    "choices",
    "contrast_sets",
    "gold_boxes",
)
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
        help="also swap the context and drop the relations, and say what the other metrics lack",
    )
    add(
        "--true-scenes",
        metavar="FILE",
        help="--diagnostics, and faithfulness, attention and what was at fault in each mistake",
    )
    add("--training-scenes", metavar="FILE", help="what perception was trained on, for entanglement")
    add(
        "--sample",
        type=int,
        default=2000,
        metavar="N",
        help="the most questions that diagnostics run again (default: %(default)s)",
    )
    add("--gold-boxes", metavar="FILE", help="NLVR2's table of each module's boxes, for faithfulness")
    add("--choices", metavar="FILE", help="GQA's choices file, for validity and plausibility")
    add("--ood", nargs=2, metavar=("HEAD", "TAIL"), help="GQA-OOD's question files, as the split")
    add("--contrast-sets", metavar="FILE", help="JSON lists of question ids, for contrast consistency")
    add("--trained-on", metavar="FILE", help="the question file of the model's variant, for relative degrade")


def check_options(arguments: argparse.Namespace) -> None:
    if arguments.from_predictions is not None:
        for name in (option for option in _RUNNING if getattr(arguments, option)):
            raise InputError(f"--from-predictions runs nothing, so --{name.replace('_', '-')} has no use")
    if arguments.parser is not None and not arguments.from_text:
        raise InputError("--parser reads the questions' texts, so it needs --from-text")
    if arguments.training_scenes is not None and arguments.true_scenes is None:
        raise InputError("--training-scenes is for entanglement, which needs --true-scenes too")
    if arguments.sample < 1:
        raise InputError("--sample is a number of questions, 1 or more")


def check_outputs(arguments: argparse.Namespace) -> None:
    outputs = {f"--{name}": out for name in ("predictions", "html") if (out := getattr(arguments, name))}
    if len({os.path.realpath(out) for out in outputs.values()}) < len(outputs):
        raise InputError(f"{arguments.html}: --html and --predictions need a file each")
    inputs = [*arguments.questions, *(arguments.ood or ()), *options.inputs(arguments)]
    for option, out in outputs.items():
        options.check_output(option, out, [*inputs, *(getattr(arguments, file) for file in _FILES)])


def read(arguments: argparse.Namespace) -> tuple[System | None, list[Questions], RunSettings]:
    """What is to be run, if anything is; the questions; and what else the metrics need."""
    from symvqa.datasets.gold_boxes import read_gold_boxes
    from symvqa.datasets.gqa.entries import has_questions
    from symvqa.datasets.nlvr2.entries import has_sentences
    from symvqa.datasets.nlvr2.questions import with_programs
    from symvqa.datasets.predictions import question_ids, read_choices, read_contrast_sets
    from symvqa.datasets.question_files import read_questions
    from symvqa.evaluation.summary import RunSettings

    scenes, system, given = None, None, dict[str, Any]()
    if arguments.from_predictions is None:
        scenes = _scenes(arguments)
    elif arguments.domain is None:
        # Scoring reads no scenes, so the questions' format is all that could tell the domain.
        first = arguments.questions[0]
        arguments.domain = "nlvr2" if has_sentences(first) else "gqa" if has_questions(first) else None
    domain = scenes.domain if scenes else options.chosen_domain(arguments)
    files = with_programs([read_questions(path, domain) for path in arguments.questions])
    if scenes:
        _add_undetected(scenes, files)
        system, given = _system(arguments, scenes)
    names = [file._name for file in files]
    if arguments.gold_boxes is not None:
        given["gold_boxes"] = read_gold_boxes(arguments.gold_boxes)
    if arguments.trained_on is not None:
        same = [Path(name).samefile(arguments.trained_on) for name in names]
        if True not in same or len(same) < 2:
            raise InputError(
                "--trained-on names one of two or more files in --questions, one for each variant"
            )
        given["trained_on"] = same.index(True)
    if arguments.choices is not None:
        given["choices"] = read_choices(
            arguments.choices, {name for file in files for name in question_ids(file)}
        )
    if arguments.ood is not None:
        head, tail = (set(question_ids(read_questions(path, domain))) for path in arguments.ood)
        if head & tail:
            raise InputError(f"--ood: question {min(head & tail)} is in both the head and the tail")
        if "tail" in Path(arguments.ood[0]).name.lower() and "head" in Path(arguments.ood[1]).name.lower():
            raise InputError("--ood takes the head's file first, and then the tail's")
        given["ood"] = dict.fromkeys(head, "head") | dict.fromkeys(tail, "tail")
    if arguments.contrast_sets is not None:
        given["contrast_sets"] = read_contrast_sets(arguments.contrast_sets, files)
    diagnosed = arguments.sample if arguments.diagnostics or arguments.true_scenes is not None else 0
    return system, files, RunSettings(names, diagnosed=diagnosed, **given)


def _scenes(arguments: argparse.Namespace) -> NamedScenes:
    from symvqa.datasets.scene_files import SceneFile

    domain = options.chosen_domain(arguments)
    if arguments.scenes is not None:
        return SceneFile(arguments.scenes, domain, arguments.numbering)
    from symvqa.models.perception.folder import ImageFolder
    from symvqa.models.perception.seeing import load_perception

    return ImageFolder(arguments.images, load_perception(arguments.perception, domain))


def _add_undetected(scenes: NamedScenes, files: list[Questions]) -> None:
    """An image that a results file lacks is empty. If it lacks them all, it is of other images."""
    from symvqa.datasets.scene_files import SceneFile

    if not isinstance(scenes, SceneFile) or not scenes.of_detections:
        return
    joins = any((questions.scene_index(scenes.images) >= 0).any() for questions in files)
    if joins and (
        added := scenes.add_undetected([image for questions in files for image in questions.images])
    ):
        print(
            f"note: {scenes.name} has no box in {added:,} of the images, so they are empty", file=sys.stderr
        )


def _system(arguments: argparse.Namespace, scenes: NamedScenes) -> tuple[System, dict[str, Any]]:
    from symvqa.datasets.scene_files import SceneFile
    from symvqa.evaluation.system import System
    from symvqa.evaluation.true_scenes import TrueScenes
    from symvqa.inference.semantics import find_semantics

    domain, paths, read, truth, training = options.chosen_domain(arguments), None, None, None, None
    fixed = True
    if arguments.scenes is None:
        from symvqa.models.perception.folder import ImageFolder
        from symvqa.models.perception.seeing import Perception

        assert isinstance(scenes, ImageFolder)
        # The objects that a detector of photographs finds differ from one question to the next.
        paths, fixed = scenes.paths, isinstance(scenes.perception, Perception)
    if arguments.from_text:
        from symvqa.models.parser.parser import load_parser

        read = load_parser(arguments.parser, scenes.domain).parse
    if arguments.true_scenes is not None:
        truth = TrueScenes(SceneFile(arguments.true_scenes, domain), scenes, paths)
    if arguments.training_scenes is not None:
        training = SceneFile(arguments.training_scenes, domain)
    renumber = truth.numbers if truth and fixed else None
    system = System(scenes, find_semantics(arguments.semantics), read, renumber)
    return system, {"truth": truth, "training": training}
