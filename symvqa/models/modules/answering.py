"""Programs and an image to answers and attention maps, with saved modules."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float
from scipy.special import expit, softmax  # type: ignore[import-untyped]

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.images import ImageLike
from symvqa.inference.answering import Answer
from symvqa.language.domain_file import DomainLike
from symvqa.language.errors import InputError, ProgramError
from symvqa.language.frontend.forms import ProgramLike, checked
from symvqa.language.ir import Node
from symvqa.language.program import Program
from symvqa.models.modules.architecture import KIND, ModulesDescription
from symvqa.models.modules.backbones import NO_BACKBONE, STORED, Backbone
from symvqa.models.modules.network import ModuleNetwork
from symvqa.models.modules.schedule import ANSWERED, SETS, VALUES, Vocabulary
from symvqa.models.saving import describe_model, domain_for, load_weights, save_model

Features = Float[np.ndarray, "rows columns channels"]
Attention = Float[np.ndarray, "rows columns"]

_NO_OBJECTS = "neural modules find no objects to answer with; end the program in count, exist or query"
_REFUSED = Answer(None, None, 0.0, {}, "out_of_domain", [], method="approximate", error=None)
_GROUP = 16
"""The programs that run at once."""


class NeuralModules:
    """Trained neural modules, with their backbone. `load_modules` gives one."""

    def __init__(self, network: ModuleNetwork, backbone: Backbone | None) -> None:
        self.domain, self.backbone, self.description = network.domain, backbone, network.description
        self.vocabulary = Vocabulary(network.domain, network.description.architecture.most)
        graph, self._state = nnx.split(network)
        self.network, self._call = network, jax.jit(lambda state, *given: nnx.merge(graph, state)(*given))

    def using(self, network: ModuleNetwork) -> NeuralModules:
        """With other weights, and no new compilation."""
        other = copy.copy(self)
        other.network, other._state = network, nnx.state(network)
        return other

    def run(self, programs: ProgramLike | Sequence[ProgramLike], image: ImageLike) -> Any:
        """The classifier's `Answer`. No presupposition is checked.

        Args:
            programs: one program, or a list, which gives a list.
            image: a path, a Pillow image or an array.
        """
        alone, (features, familiar) = isinstance(programs, ProgramLike), self.look(image)
        given = checked([programs] if isinstance(programs, ProgramLike) else programs, self.domain)
        answers = self.answers(given, features, familiar)
        return answers[0] if alone else answers

    def attention(self, program: ProgramLike, image: ImageLike) -> dict[str, Attention]:
        """TbD's map of each Set and Object step, by the step's text. A map covers the whole image.

        Args:
            program: its text, or a `Program`.
            image: a path, a Pillow image or an array.
        """
        self.check_attends()
        features, familiar = self.look(image)
        if self.description.inspects and not familiar:
            raise InputError("the image is not like those that the modules were trained on")
        (steps,) = self.steps(checked([program], self.domain), features)
        return {str(Program(s, self.domain)): got for s, got in steps.items() if not isinstance(got, Answer)}

    def answers(
        self, programs: Sequence[ProgramLike], features: Features, familiar: bool = True
    ) -> list[Answer]:
        """Each program's `Answer`, from a feature map in place of an image.

        Args:
            programs: a list of programs.
            features: a map of the shape that the modules were trained on.
            familiar: false if the backbone found the image out of domain. The answers then have that status,
                unless it found most of the training images so too.
        """
        given = checked(programs, self.domain)
        for fault in filter(None, map(self.fault, given)):
            raise fault
        if self.description.inspects and not familiar:
            return [_REFUSED] * len(given)
        return [
            steps[program.root] for steps, program in zip(self.steps(given, features), given, strict=True)
        ]

    def steps(self, programs: Sequence[Program], features: Features) -> list[dict[Node, Any]]:
        """For each program, each step's `Answer`, or with TbD its attention map if it is a Set or Object."""
        self.check_features(np.shape(features))
        found = list[dict[Node, Any]]()
        for program in programs:
            self._check_taught(program)
        for start in range(0, len(programs), _GROUP):
            group = programs[start : start + _GROUP]
            schedule, registers = self.vocabulary.schedule([(0, program) for program in group], _GROUP)
            sets, logits = jax.device_get(self._call(self._state, np.asarray(features)[None], schedule)[:2])
            values = {step: self._answer(step, logits[at]) for (_, step), at in registers[VALUES].items()}
            if self.description.architecture.modules == "tbd":
                values |= {
                    step: expit(sets[at]).reshape(features.shape[:2])
                    for (_, step), at in registers[SETS].items()
                }
            found += [{step: values[step] for step in program.steps if step in values} for program in group]
        return found

    def fault(self, program: Program) -> ProgramError | None:
        """Why a program cannot be answered, if it cannot."""
        try:
            self._check_taught(program)
        except ProgramError as error:
            return error
        return None if program.type in ANSWERED else ProgramError(_NO_OBJECTS)

    def look(self, image: ImageLike) -> tuple[Features, bool]:
        """As the backbone gives it."""
        if self.backbone is None:
            raise InputError(NO_BACKBONE)
        return self.backbone(image)

    def check_attends(self) -> None:
        if self.description.architecture.modules != "tbd":
            raise InputError("IEP's modules have no attention maps to show or to measure")

    def check_features(self, shape: tuple[int, ...]) -> None:
        if shape != (needed := self.description.features):
            raise InputError(f"the modules read maps of {needed} rows, columns and channels, not {shape}")

    def save(self, folder: Path) -> None:
        if self.backbone:
            self.backbone.save(folder)
        save_model(folder, self.network, KIND, self.description, self.domain)

    def _check_taught(self, program: Program) -> None:
        taught = np.asarray(self.network.taught[...])
        for call in (call for call in self.vocabulary.calls(program) if not taught[call.token]):
            raise ProgramError(f"training never used the module for `{Program(call.step, self.domain)}`")

    def _answer(self, step: Node, logits: np.ndarray) -> Answer:
        choices, names = np.flatnonzero(self.vocabulary.choices(step)), list(self.vocabulary.answers)
        chances = softmax(logits[choices].astype(float))
        ranked: Any = {names[choices[at]]: round(float(chances[at]), 6) for at in np.argsort(-chances)}
        best = next(iter(ranked))
        return Answer(best, ranked[best], 1.0, ranked, "ok", [], method="approximate", error=None)


def load_modules(folder: PathLike, domain: DomainLike | None = None) -> NeuralModules:
    """The neural modules that `symvqa train` saved.

    Args:
        folder: the run's folder.
        domain: in place of their own. It may differ only in its name and synonyms.
    """
    description, saved = describe_model(folder, KIND, ModulesDescription)
    chosen = domain_for(str(folder), saved, domain, "--modules")
    network = load_weights(folder, partial(_untrained, description, chosen))
    return NeuralModules(
        network, description.backbone and Backbone(Path(folder, STORED[description.backbone]))
    )


def _untrained(*given: Any) -> ModuleNetwork:
    return ModuleNetwork(*given, rngs=nnx.Rngs(0))
