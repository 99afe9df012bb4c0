"""What `run`, `ask` and `repl` look at: one scene of a file, or an image."""

from __future__ import annotations

import argparse
import contextlib
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symvqa.cli import options, reporting
from symvqa.datasets import joining
from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.scenes.arrays import pixel_centres
from symvqa.inference.answering import Answer, run
from symvqa.language.domain import Domain
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.program import Program
from symvqa.scenes.scenes import Image, Scenes
from symvqa.scenes.vocabularies import check_words

if TYPE_CHECKING:
    from symvqa.explain import Trace


class Subject:
    """The scene that a command's arguments name, and programs' answers on it.

    Attributes:
        domain: the given one, or `gqa` if none is and the image is a photograph.
            An open domain gains the words of the file.
        scene: as the last program saw it.
    """

    def __init__(self, arguments: argparse.Namespace, domain: Domain) -> None:
        self.arguments, self.domain, self.file = arguments, domain, None
        index, name, picture = (
            getattr(arguments, option, None) for option in ("index", "image_id", "picture")
        )
        self.picture = arguments.image or picture
        if arguments.image is None:
            self.file = SceneFile(arguments.scenes, domain, arguments.numbering)
            self.domain = self.file.domain
            position = index if name is None else self.position_of(name)
            self.move_to(position or 0)
            if picture is not None:
                self.move_to(self._shown_in(picture, position))
        elif (index, name, picture) != (None, None, None):
            raise InputError(
                "--index, --image-id and --picture go with --scenes, so they have no use with --image"
            )
        else:
            from symvqa.models.perception.seeing import Perception, load_perception

            self.perception = load_perception(arguments.perception, domain)
            if (
                isinstance(self.perception, Perception)
                and options.picture_decides(arguments)
                and self.perception.is_foreign(arguments.image)
            ):
                self.domain = load_domain("gqa")
                self.perception = load_perception(domain=self.domain)
            self._searches = not isinstance(self.perception, Perception)

    @cached_property
    def scene(self) -> Scenes:
        return self.perception.scene(self.arguments.image)

    def find(self, name: str) -> int:
        """The position of the scene that has this id, index or file name, or -1."""
        assert self.file
        number, images = joining.same_id(name), self.file.images
        keys = [Image(None, name), *([Image(None, number, None, number)] if isinstance(number, int) else [])]
        place = f"{self.file.name}: the image `{name}`"
        found = [at for at in joining.join(keys, images, lambda _: place).tolist() if at >= 0]
        # One scene's file may be named by the number that is another's index.
        return max(found, key=lambda at: images[at].id == number, default=-1)

    def position_of(self, name: str) -> int:
        assert self.file
        file, wanted = self.file, Image(None, name)
        if (position := self.find(name)) >= 0:
            return position
        if any(joining.are_of_a_series(wanted, image) for image in file.images) and file.add_undetected(
            [wanted]
        ):
            print(f"note: {file.name} has no box in the image `{name}`, so it is empty", file=sys.stderr)
            return len(file.images) - 1
        raise InputError(
            f"{file.name}: no scenes are of the image `{name}`; "
            f"the first has {joining.described(file.images[0])}"
        )

    def _shown_in(self, picture: str, chosen: int | None) -> int:
        """The position of a picture's scene. One whose name says nothing is of the chosen scene."""
        assert self.file
        images, wanted = self.file.images, joining.named_image(Path(picture))
        chosen = 0 if len(images) == 1 else chosen
        if chosen is not None and (
            joining.is_anonymous(images[chosen]) or joining.join([wanted], [images[chosen]], str)[0] == 0
        ):
            return chosen
        found = int(joining.join([wanted], images, lambda _: f"--picture {picture}")[0])
        if chosen is None and found >= 0:
            return found
        wanted = Image(picture, None)
        if chosen is not None and found < 0 and not joining.are_of_a_series(wanted, images[chosen]):
            return chosen
        if chosen is None:
            raise InputError(
                f"--picture {picture}: no scene of {self.file.name} is of it; the first has "
                f"{joining.described(images[0])}. Choose its scene with --index or --image-id"
            )
        raise InputError(
            f"--picture {picture}: it is another image than that of the scene, which has "
            f"{joining.described(images[chosen])}"
        )

    def move_to(self, position: int) -> None:
        assert self.file
        if not 0 <= position < (count := len(self.file.records)):
            raise InputError(f"{self.file.name}: there is no scene {position}; the last is {count - 1}")
        self.scene, self.position = self.file.scenes([position]).reshape(()), position

    def look_for(self, *programs: Program) -> None:
        """A detector of photographs looks for what programs name. Other scenes are the same for all."""
        if self.file is None and self._searches:
            self.scene = self.perception.scene(self.arguments.image, programs)

    def answer(self, program: Program) -> Answer:
        program = program.over(self.scene.domain)
        check_words(program, self.scene)
        return run(
            program, self.scene, semantics=self.arguments.semantics, min_validity=self.arguments.min_validity
        )

    def report(self, answer: Answer, program: Program) -> tuple[dict[str, Any], str]:
        return reporting.report(
            answer, program.over(self.scene.domain), self.scene, self.arguments, self._lacks
        )

    def trace(self, program: Program | None, page: bool, **more: Any) -> Trace:
        """Only a `page` needs the picture and the gradient."""
        from symvqa.explain import trace

        if page:
            more |= {"image": self.picture, "points": self._points()}
        semantics, least = self.arguments.semantics, self.arguments.min_validity
        return trace(program, self.scene, semantics=semantics, min_validity=least, facts=page, **more)

    def _lacks(self, facts: str) -> str:
        if self.file is None:
            return f"the program needs {facts}, which the perception model was not trained on"
        cause = self.file.gaps.get(self.position, f"the program needs {facts}, which the scene lacks")
        return f"{self.file.name}: scenes[{self.position}]: {cause}"

    def _points(self) -> Any:
        # No answer depends on `pixel_coords`, so a scene is not refused for having them in another form.
        with contextlib.suppress(InputError):
            return self.file and pixel_centres(self.file.placed([self.position]), self.scene.objects)[0]
        return None
