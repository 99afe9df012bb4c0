"""The question generator: whose turn it is, what is accepted, and the record that comes out."""

import heapq
from collections.abc import Mapping
from random import Random
from typing import Any

from symvqa.language.answers import answer_text
from symvqa.synthetic.questions.balance import Balance
from symvqa.synthetic.questions.descriptions import DescriptionSampler
from symvqa.synthetic.questions.facts import SceneFacts
from symvqa.synthetic.questions.families import Draft, Family, has_length, usable
from symvqa.synthetic.questions.grammar import grammar_families
from symvqa.synthetic.questions.options import QuestionOptions
from symvqa.synthetic.questions.templates import template_families
from symvqa.synthetic.questions.terms import Subprogram, Unfit, clevr_nodes, program_text
from symvqa.synthetic.questions.wording import sentence

_ATTEMPTS_PER_TURN = 10
_ATTEMPTS_PER_ROUND = 200
_LONGEST_REST = 3


class QuestionGenerator:
    """Asks questions of one scene after another, and balances the answers over all of them.

    Use one for a whole data set. The same options, seed and scenes, in order, give the same questions.

    >>> from symvqa.synthetic.scenes import sample_scene
    >>> ask = QuestionGenerator(QuestionOptions(per_scene=3, language="clevr"), seed=0)
    >>> [sorted(question) for question in ask(sample_scene(0, 0).to_clevr())][2]
    ['answer', 'program', 'question', 'question_family_index']

    Attributes:
        families: The families in use, by their `question_family_index`.

    Raises:
        InputError: If a template is malformed or cannot be satisfied.
    """

    def __init__(self, options: QuestionOptions, seed: int = 0) -> None:
        self.options, self._rng = options, Random(f"questions {seed}")
        offered = (
            grammar_families(options) if options.templates is None else template_families(options.templates)
        )
        self.families = {family.number: family for family in usable(offered, options)}
        self._balance = Balance()
        self._attempts = max(_ATTEMPTS_PER_TURN, _ATTEMPTS_PER_ROUND // len(self.families))
        self._turns = sorted((self._rng.random(), number) for number in self.families)

    def __call__(self, scene: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Question records for a scene in CLEVR's format. No two have the same program.

        Each has a `question`, an `answer`, a `question_family_index`, and a `program` of CLEVR's nodes or
        else a `program_text`.
        """
        describer = DescriptionSampler(SceneFacts(scene), self._rng, self.options.redundancy)
        records: list[dict[str, Any]] = []
        asked: set[str] = set()
        resting = []
        while scene["objects"] and self._turns and len(records) < self.options.per_scene:
            due, number = heapq.heappop(self._turns)
            family = self.families[number]
            wait = (0.5 + self._rng.random()) / family.weight
            if draft := self._accepted(family, describer, asked):
                records.append(self._record(family, draft))
                heapq.heappush(self._turns, (due + wait, number))
            else:
                resting.append((due + min(wait, _LONGEST_REST), number))
        for turn in resting:
            heapq.heappush(self._turns, turn)
        return records

    def _accepted(self, family: Family, describer: DescriptionSampler, asked: set[str]) -> Draft | None:
        def is_new(question: Subprogram) -> bool:
            known = len(asked)
            asked.add(program_text(question))
            return len(asked) > known

        for _ in range(self._attempts):
            try:
                draft = family.draft(describer)
            except Unfit:
                continue
            if not has_length(draft, self.options):
                continue
            if self._balance.admit(family.number, family.share, draft.terms[-1], is_new):
                return draft
        return None

    def _record(self, family: Family, draft: Draft) -> dict[str, Any]:
        question, nodes = draft.terms[-1], clevr_nodes(draft.terms)
        return {
            "question": sentence(draft.pattern(), self._rng),
            "answer": answer_text(question.value),
            "question_family_index": family.number,
            **({"program": nodes} if nodes else {"program_text": program_text(question)}),
        }
