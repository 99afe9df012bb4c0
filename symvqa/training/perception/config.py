"""The config of a perception run."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from symvqa.models.perception.architecture import KIND, PerceptionArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Share, Weight


class ImageSource(Section, frozen=True):
    """A folder of images, with a scene file, a question file or both.

    Each object needs `pixel_coords` or a `box`, in its image's pixels. Masks are not used. A program that
    names an attribute or relation that the data never had gets no answer. A scene without an image is
    ignored. An image without a scene is used if it has questions, and is ordered before the others.
    """

    folder: Path
    """May contain `*`, for a data set in shards."""
    scenes: str = "scenes.json"
    """Within the folder, or `""` for none. In CLEVR's release, `scenes/CLEVR_train_scenes.json`."""
    images: str = "images"
    """Within the folder. In CLEVR's release, `images/train`."""
    questions: str = "questions.json"
    """Within the folder, or `""` for none. In CLEVR's release, `questions/CLEVR_train_questions.json`."""
    share: Weight | None = None
    """Its weight in each batch. Give it in every table or in none; the default is its number of images."""
    held_out: Natural = 0
    """How many of the last images are kept for validation and calibration.

    With none, the model keeps the temperatures of `start` or is uncalibrated, and training images set the
    inspector's thresholds.
    """
    limit: Count | None = None
    """Train on only this many of the first images."""


class PerceptionObjectives(Section, frozen=True):
    """The weight of each loss.

    With both at 0, only the inspector of `start` is trained, on unlabelled images. `weight_decay = 0` then
    leaves the rest unchanged, as in `benchmarks/shipped/perception-inspector.toml`.
    """

    labels: Weight = 1.0
    """Supervision by the scene files."""
    answers: Weight = 0.0
    """-log P(answer), through the executor. It uses questions with a program, unless they answer with
    objects.
    """
    questions: Count = 16
    """How many are drawn for each image in a step."""


class Augmentation(Section, frozen=True):
    """Each number is the share of the images that get that change."""

    jitter: Share = 0.7
    """A slight shift, zoom and change of light."""
    reframe: Share = 0.15
    """Cropping or padding to another aspect ratio. Images with questions are exempt."""
    compress: Share = 0.2
    """JPEG, WebP or palette compression."""
    corrupt: Share = 0.25
    """Blur or noise, from slight to severe. This is what calibrates a model on bad images."""
    foreign: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.05
    """Replacement by a negative example, such as a collage, which the model learns to refuse.

    Above 0, the model also gets an inspector. At 0, it refuses no image as out of domain, and restores no
    aspect ratio.
    """
    recolor: Annotated[float, msgspec.Meta(ge=0, le=0.9)] = 0.0
    """A rotated or mirrored colour wheel, so that colour predicts nothing else.

    Gray survives any rotation, so bands of the image also fade to gray. A recoloured image teaches no
    answers, so `answers` still learns any bias of the unchanged ones. Images without a scene are exempt.
    """
    colored: tuple[str, ...] = ("color",)
    """The attributes and relations that recoloured images do not teach.

    List all that another colour would make untrue, such as `["color", "ripeness", "darker"]`.
    """
    colorblind: tuple[str, ...] = ()
    """The attributes and relations that only recoloured images teach, such as `["shape"]`."""

    def __post_init__(self) -> None:
        if self.colorblind and not self.recolor:
            raise ValueError("only recoloured images teach what is `colorblind`; set `recolor` above 0")


class PerceptionConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """A network from images to scenes, trained on scene labels, answers or both.

    Validation reports missed, spurious and wrongly described objects as shares of the true ones; the shares
    of wrong relations, perfect scenes and refused images; and with `answers`, the accuracy.
    """

    data: Annotated[tuple[ImageSource, ...], msgspec.Meta(min_length=1)]
    """One table for each source."""
    network: PerceptionArchitecture | None = None
    """Not allowed with `start`, which brings its own."""
    objectives: PerceptionObjectives = PerceptionObjectives()
    """The weight of each loss."""
    augmentation: Augmentation = Augmentation()
    """Random changes to the training images."""
    cache_gb: Weight = 1.0
    """Memory for decoded images. The rest stream from disk."""

    def __post_init__(self) -> None:
        if self.start and self.network:
            raise ValueError("`start` brings its own network; remove the [network] table")
        if self.inspector_only and not (self.start and self.augmentation.foreign):
            raise ValueError(
                "`labels` or `answers` has to be above 0; "
                "to train only an inspector, give a `start` and keep `foreign` above 0"
            )
        if self.augmentation.recolor and not self.objectives.labels:
            raise ValueError("recoloured images teach no answers; remove `recolor`, or set `labels` above 0")
        shares = [source.share for source in self.data]
        if None in shares and set(shares) != {None}:
            raise ValueError("give every [[data]] table a `share`, or none")
        if set(shares) == {0}:
            raise ValueError("some `share` has to be above 0")

    @property
    def inspector_only(self) -> bool:
        return not (self.objectives.labels or self.objectives.answers)
