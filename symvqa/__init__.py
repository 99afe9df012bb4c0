"""A neuro-symbolic probabilistic program executor.

Names load on first use, so that checking a program does not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symvqa.datasets.clevr_programs import program_from_nodes, program_from_tokens
    from symvqa.datasets.detections import from_detections, read_detections
    from symvqa.datasets.nlvr2.joining import join_images
    from symvqa.datasets.question_files import read_questions
    from symvqa.datasets.scene_files import read_scenes, save_scenes
    from symvqa.explain import trace
    from symvqa.inference.answering import Answer, describe, run
    from symvqa.inference.execute import execute
    from symvqa.inference.likelihood import log_likelihood, loss
    from symvqa.inference.result import Result, Status
    from symvqa.inference.scoring import score_scenes
    from symvqa.inference.targets import Targets, encode
    from symvqa.language.builder import Builder
    from symvqa.language.checker import parse
    from symvqa.language.domain_file import load_domain
    from symvqa.language.errors import InputError
    from symvqa.language.ir import Program
    from symvqa.models.parser.parser import load_parser
    from symvqa.models.perception.seeing import load_perception
    from symvqa.scenes.scenes import Scenes
    from symvqa.vector.layout import Layout
    from symvqa.vector.packing.pack import pack
    from symvqa.vector.programs import Programs
    from symvqa.vector.semantics import Semantics, sampled

_HOMES = {
    "datasets.clevr_programs": "program_from_nodes program_from_tokens",
    "datasets.detections": "from_detections read_detections",
    "datasets.nlvr2.joining": "join_images",
    "datasets.question_files": "read_questions",
    "datasets.scene_files": "read_scenes save_scenes",
    "inference.answering": "Answer describe run",
    "inference.execute": "execute",
    "vector.layout": "Layout",
    "inference.likelihood": "log_likelihood loss",
    "vector.packing.pack": "pack",
    "vector.programs": "Programs",
    "inference.result": "Result Status",
    "scenes.scenes": "Scenes",
    "inference.scoring": "score_scenes",
    "vector.semantics": "Semantics sampled",
    "inference.targets": "Targets encode",
    "explain": "trace",
    "language.builder": "Builder",
    "language.checker": "parse",
    "language.domain_file": "load_domain",
    "language.errors": "InputError",
    "language.ir": "Program",
    "models.parser.parser": "load_parser",
    "models.perception.seeing": "load_perception",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}

__all__ = [
    "Answer", "Builder", "InputError", "Layout", "Program", "Programs", "Result", "Scenes", "Semantics",
    "Status", "Targets", "describe", "encode", "execute", "from_detections", "join_images", "load_domain",
    "load_parser", "load_perception", "log_likelihood", "loss", "pack", "parse", "program_from_nodes",
    "program_from_tokens", "read_detections", "read_questions", "read_scenes", "run", "sampled",
    "save_scenes", "score_scenes", "trace",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'symvqa' has no attribute {name!r}")
        found = globals()[name] = getattr(importlib.import_module(f"symvqa.{_MODULES[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return __all__
