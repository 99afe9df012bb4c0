"""Questions from symvqa's own grammar."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from symvqa.synthetic.questions.descriptions import DescriptionSampler
from symvqa.synthetic.questions.families import Draft, Family
from symvqa.synthetic.questions.grammar import numbers, truths, values
from symvqa.synthetic.questions.grammar.clauses import ALL_CLAUSES, CLEVR_CLAUSES
from symvqa.synthetic.questions.grammar.speaker import Speaker
from symvqa.synthetic.questions.options import QuestionOptions
from symvqa.synthetic.questions.terms import ATTRIBUTES

# How many clauses a noun phrase nests. A repeat is a weight.
_DEPTHS = {"any": (0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3), "short": (0, 0, 1), "long": (2, 2, 2, 3)}


class _Rule(NamedTuple):
    name: str
    draft: Callable[[Speaker], Draft]
    weight: float


def _by_attribute(name: str, draft: Callable[..., Draft], weight: float) -> list[_Rule]:
    return [
        _Rule(f"{name} {attribute}", partial(draft, attribute=attribute), weight) for attribute in ATTRIBUTES
    ]


_CLEVR_RULES = [
    _Rule("count", numbers.how_many, 14),
    _Rule("count of either", numbers.how_many_of_either, 2),
    _Rule("exist", truths.is_there, 9),
    *_by_attribute("query", values.what_value, 6),
    *_by_attribute("compare", truths.are_alike, 2),
    _Rule("more", partial(numbers.compare_counts, comparisons=[">"]), 2.5),
    _Rule("fewer", partial(numbers.compare_counts, comparisons=["<"]), 1.5),
    _Rule("as many", partial(numbers.compare_counts, comparisons=["=="]), 2),
]
_EXTENDED_RULES = [
    _Rule("other comparisons", partial(numbers.compare_counts, comparisons=[">=", "<=", "!="]), 1),
    _Rule("count against a number", numbers.reaches_number, 3),
    _Rule("count after removal", numbers.how_many_remain, 1.5),
    _Rule("sum", numbers.total, 1.5),
    _Rule("surplus", numbers.surplus, 1.5),
    _Rule("distinct values", numbers.variety, 2),
    _Rule("majority", numbers.majority, 1),
    _Rule("none", truths.is_there_none, 1),
    _Rule("two existences", truths.are_there_both, 1.5),
    _Rule("verify", truths.is_it, 3),
    _Rule("all", truths.are_all, 3),
    _Rule("all alike", truths.are_uniform, 2.5),
    _Rule("related", truths.is_related, 2),
    _Rule("identity", truths.is_the_one, 1),
    _Rule("which side", values.which_side, 1),
    *_by_attribute("choose", values.this_or_that, 0.6),
    *_by_attribute("shared", values.shared_value, 0.5),
    *_by_attribute("frequency of", values.by_frequency, 0.7),
    *_by_attribute("more of which", values.more_of_which, 0.5),
]


def grammar_families(options: QuestionOptions) -> Sequence[Family]:
    """The grammar's families. A family has the same number whatever the options."""
    extended = options.language == "full"
    clauses, depths = ALL_CLAUSES if extended else CLEVR_CLAUSES, _DEPTHS[options.length]

    def draft(rule: _Rule, describer: DescriptionSampler) -> Draft:
        return rule.draft(Speaker(describer, clauses, depths, extended))

    rules = _CLEVR_RULES + _EXTENDED_RULES if extended else _CLEVR_RULES
    return [Family(number, rule.name, partial(draft, rule), rule.weight) for number, rule in enumerate(rules)]
