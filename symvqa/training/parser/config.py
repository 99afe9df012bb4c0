"""The config of a parser's run."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from symvqa.models.parser.architecture import KIND, ParserArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Share


class TextSource(Section, frozen=True):
    """A source of questions. Give exactly one of the first six keys."""

    questions: Path | None = None
    """A question file. Training from its answers needs `scenes` too."""
    templates: Path | None = None
    """A folder of CLEVR's templates, which are instantiated on sampled scenes."""
    grammar: Literal["clevr", "full"] | None = None
    """The generator's own grammar, in one of its two languages, on sampled scenes."""
    phrasebook: Path | None = None
    """A file of rules that pair wordings with programs, such as `benchmarks/shipped/parser-phrasebook.txt`.

    ```text
    [question]
    3 how many {things+} [are there|can you see] => count({things})
    1 where is the {things-} => !

    [things]
    1 {color} {kind}</s> => select({color}, {kind})
    ```

    - A rule has a weight, words and a program. The program `!` makes a negative example, to be refused.
    - `{things}` is a phrase from that section, and `{things2}` a different one. Each attribute of the domain
      is a section of its values.
    - `[a|b]` is a choice, and `[a]` is optional.
    - `<is/are>` is the singular or the plural, which `{things-}` and `{things+}` choose, in the program too.
    - `{place:text}` is that phrase's program, with the text in place of its `$`.
    - A rule without `=>` lists words, between commas, that are their own programs.
    """
    forms: Path | None = None
    """A table of GQA's questions with logical forms (noskill/GQA-opencog), for an open vocabulary."""
    lines: Path | None = None
    """A text file with a question on each line. Only those in `labels` are used."""
    scenes: Path | None = None
    """The scene file for `questions`."""
    labels: Path | None = None
    """Programs for `lines`, as `{"labels": [{"line": 7, "program": "..."}]}`.

    Lines count from 1. A label without a program is a negative example, to be refused.
    """
    count: Count | None = None
    """How many questions to generate, which is required, or to take from a file, by default all."""
    length: Literal["any", "short", "long"] = "any"
    """Of the programs from `templates` or `grammar`."""
    without: tuple[Natural, ...] = ()
    """The numbers of the families to leave out of `templates` or `grammar`."""
    programs: Natural | None = None
    """Keep only this many of the first programs. The other questions train from their answers."""
    held_out: Natural = 0
    """How many of the last questions are kept for validation."""
    share: Annotated[float, msgspec.Meta(gt=0, le=1e30)] = 1.0
    """Its weight in each batch."""
    recombine: Share = 0.5
    """The share of draws in which a phrase, with its part of the program, is replaced by another question's.
    """
    joined: Share = 0.0
    """The share of draws that are two questions joined by "and" or "or"."""
    mend: bool = False
    """Whether to correct its typos, using the words of the earlier tables as the dictionary."""

    def __post_init__(self) -> None:
        origins = self.questions, self.templates, self.grammar, self.phrasebook, self.forms, self.lines
        if sum(origin is not None for origin in origins) != 1:
            raise ValueError(
                "give one of `questions`, `templates`, `grammar`, `phrasebook`, `forms` and `lines`"
            )
        if (self.lines is None) != (self.labels is None):
            raise ValueError("`lines` and `labels` go together")
        if self.scenes and not self.questions:
            raise ValueError("`scenes` goes with `questions`")
        if (self.length != "any" or self.without) and not (self.templates or self.grammar):
            raise ValueError("`length` and `without` go with `templates` or `grammar`")
        if self.count is None and not (self.questions or self.forms or self.lines):
            raise ValueError("say how many questions to make, with `count`")


class Answers(Section, frozen=True):
    """Training from answers: programs are tried on the scene, and those that give the answer are favoured."""

    estimator: Literal["marginal", "reinforce"] = "marginal"
    """The answer's likelihood summed over a beam, or REINFORCE with the other samples' mean as baseline."""
    programs: Annotated[int, msgspec.Meta(ge=2, le=256)] = 8
    """How many are tried for each question."""
    floor: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 1e-4
    """The beam drops programs that are less likely than this, which saves most of its time."""
    after: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0
    """The share of the steps that first train from programs alone. After them the two alternate."""
    curriculum: Share = 0.0
    """The share of its own steps over which it goes from the simplest questions to all."""


class Noise(Section, frozen=True):
    """Regularisation, and negative examples."""

    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.1
    """Of the encoder's channels."""
    sloppy: Share = 0.0
    """The share of questions that lose, gain or change a word that carries no meaning, such as an article."""
    garbled: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.03
    """The share that are shuffled, truncated or concatenated, which the parser learns to refuse."""
    unknown: Share = 0.15
    """In an open vocabulary, the share of the copied words that are read as unknown words."""


class ParserConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """A parser from English to programs, trained on programs, answers or both.

    With `start`, words that the saved parser lacks are added to it. Validation reports the shares of held-out
    questions that get their exact program, and their answer.
    """

    data: Annotated[tuple[TextSource, ...], msgspec.Meta(min_length=1)]
    """One table for each source."""
    network: ParserArchitecture | None = None
    """Not allowed with `start`, which brings its own."""
    answers: Answers | None = None
    """How questions without programs are learned from."""
    noise: Noise = Noise()
    """Dropout, and changes to the questions' words."""
    confidence: Share | None = None
    """Below this probability a question is refused. By default 0.7, or that of `start`. Tune it on held-out
    data.
    """
    operations: tuple[str, ...] = ()
    """The only operations and idioms to write; by default all. It makes training from answers much quicker.
    """
    synonyms: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    """More spellings of the domain's names, for this parser alone: `synonyms = { red = ["crimson"] }`."""

    @property
    def is_long(self) -> bool:
        """Whether less padding repays sorting more questions at once, and compiling more lengths."""
        return self.steps >= 2000

    def __post_init__(self) -> None:
        if self.start and (self.network or self.operations):
            raise ValueError("`start` brings its own network and operations; remove those settings")
