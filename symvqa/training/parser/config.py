"""The config of a parser's run."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from symvqa.models.parser.architecture import KIND, ParserArchitecture
from symvqa.training.settings import Count, Natural, Section, Settings, Share


class TextSource(Section, frozen=True):
    """A `[[data]]` table. Its questions come from one of its first six fields.

    Attributes:
        questions: a question file. Training from its answers needs `scenes` too.
        templates: a folder of templates, to ask of sampled scenes.
        grammar: symvqa's own, in one of its languages, to ask of sampled scenes.
        phrasebook: a file of rules that pair phrases with programs.
        forms: a table of GQA's questions with logical forms, for an open vocabulary.
        lines: a text file, some of whose lines `labels` gives the programs of.
        count: how many questions to make, or to take from a file.
        length: of the programs from `templates` or `grammar`.
        without: families of `templates` or `grammar` to leave out.
        programs: keep only so many of the first programs. The other questions train from their answers.
        held_out: how many of the last questions are kept for validation.
        share: of each batch, against the other tables'.
        recombine: the share of its draws in which phrases are replaced by those of other questions.
        joined: the share of its draws that are two questions joined by "and" or "or".
        mend: whether its slips of the keyboard are mended, towards the words of the tables before it.
    """

    questions: Path | None = None
    templates: Path | None = None
    grammar: Literal["clevr", "full"] | None = None
    phrasebook: Path | None = None
    forms: Path | None = None
    lines: Path | None = None
    scenes: Path | None = None
    labels: Path | None = None
    count: Count | None = None
    length: Literal["any", "short", "long"] = "any"
    without: tuple[Natural, ...] = ()
    programs: Natural | None = None
    held_out: Natural = 0
    share: Annotated[float, msgspec.Meta(gt=0, le=1e30)] = 1.0
    recombine: Share = 0.5
    joined: Share = 0.0
    mend: bool = False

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
    """Training from answers: programs are tried on the scene, and those that give the answer are favoured.

    Attributes:
        estimator: `marginal` is the likelihood of the answer, summed over a beam. `reinforce` is its
            expectation over samples, each against the mean of the others.
        programs: tried for each question.
        floor: a beam gives up programs that are less likely than this, which saves most of its time.
        after: the share of the steps that first train from programs alone. From then on the two take turns.
        curriculum: the share of its own steps over which it goes from the simplest questions to all.
    """

    estimator: Literal["marginal", "reinforce"] = "marginal"
    programs: Annotated[int, msgspec.Meta(ge=2, le=256)] = 8
    floor: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 1e-4
    after: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0
    curriculum: Share = 0.0


class Noise(Section, frozen=True):
    """Attributes:
    dropout: of the encoder's channels.
    sloppy: the share of questions that lose, gain or change a word that carries no meaning.
    garbled: the share that are shuffled, cut short or run together, which the parser learns to refuse.
    unknown: in an open vocabulary, the share of the copied words that are read as if they were new.
    """

    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.1
    sloppy: Share = 0.0
    garbled: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.03
    unknown: Share = 0.15


class ParserConfig(Settings, frozen=True, kw_only=True, tag=KIND):
    """Attributes:
    operations: the only operations and idioms that it may write, which narrows a search from answers.
    synonyms: more spellings of the domain's names, for the parser alone.
    confidence: the least probability of a question's programs at which it is understood.
    """

    data: Annotated[tuple[TextSource, ...], msgspec.Meta(min_length=1)]
    network: ParserArchitecture | None = None
    answers: Answers | None = None
    noise: Noise = Noise()
    confidence: Share | None = None
    operations: tuple[str, ...] = ()
    synonyms: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)

    @property
    def is_long(self) -> bool:
        """Whether less padding repays sorting more questions at once, and compiling more lengths."""
        return self.steps >= 2000

    def __post_init__(self) -> None:
        if self.start and (self.network or self.operations):
            raise ValueError("`start` brings its own network and operations; remove those settings")
