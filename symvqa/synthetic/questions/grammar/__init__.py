"""The grammar has families of questions, numbered by `question_family_index`, in varied wording.

| families | example | program |
|---|---|---|
| 0-2: count, exist | Can you see a green object? | `exist(s)` |
| 3-6: query | How big is the rubber cylinder? | `query(o, size)` |
| 7-10: compare values | Do the cube and the ball differ in size? | `query(a, size) != query(b, size)` |
| 11-15: compare counts | Do metallic balls outnumber blocks? | `count(s) > count(t)` |
| 16-18: removal, sum, surplus | Leaving out cubes, how many items are shiny? | `count(difference(s, t))` |
| 19: distinct values | How many shapes do the objects come in? | `distinct(s, shape)` |
| 20: majority | Are most of the cubes red? | `count(filter(s, red)) > count(filter(s, not red))` |
| 21, 22: connectives | Can you see a cylinder but no gray objects? | `exist(s) and not exist(t)` |
| 23-25: verify, all, all alike | Is each small cube rubber? | `all(s, rubber)` |
| 26-28: related, identity, side | Is the red object the largest box? | `o == largest(s)` |
| 29-32: choose | Is the green thing a ball or cylindrical? | `choose(o, sphere, cylinder)` |
| 33-36: shared value | What color are the little cylinders? | `query(pick(s), color)` |
| 37-40: frequency | Which shape is least common? | `rarest(s, shape)` |
| 41-44: more of which | Are there more rubber or metal cylinders? | `which(rubber: ..., metal: ...)` |

The default language keeps families 0 to 13. No question is about reflections, shadows or occlusion.
"""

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
