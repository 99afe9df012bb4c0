"""The instruction set: what lowering writes and the machine reads.

The machine runs straight through a number of *rounds*. A round gives each kind of instruction a few *slots*,
in the order of `Kind`, and every question runs every slot. A slot writes one register: a row (a probability
for each object; a Bool repeats its own) or a distribution over numbers or values. An empty slot is all zeros.

An operand is `index << 2 | REGISTER | NEGATED`, where the index is a register or a row of the scene's facts.
Index 0 is the row of certainty or the empty distribution. Most kinds start from the *members*, which are the
conjunction of five facts and two registers. Those that read an attribute take a *window* of `size` facts from
`row` on. One that can fail has a `claim`, which is 0 or else its rank among the program's presuppositions.
"""

# Kinds are numbered in order, so that two with the same fields are not one.
# ruff: noqa: PIE796

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

NEGATED, REGISTER = 1, 2
TRUE, FALSE = 0, NEGATED
WEIGHED = 32
"""Above these bits, lowering gives a member's operand the step, counted from 1, whose weight relaxes it."""

NEVER_ROW, EXISTENCE_ROW, FIRST_CONCEPT_ROW = 1, 2, 3

FACT_OPERANDS, REGISTER_OPERANDS = 5, 2
MEMBER_OPERANDS = FACT_OPERANDS + REGISTER_OPERANDS

LOOPS_PER_LEVEL = 8
"""Room in the machine's list of bound objects for one unit: its variable, then its picks."""

MOST_SLOTS = 8


class Kind(enum.Enum):
    """What an instruction does. Its kernel documents its fields.

    Attributes:
        slots: in each round.
        distributes: whether it writes a distribution, and not a row.
        fields: where each starts among its `words`.
        operands: which of its words are operands.
    """

    SLOT = 1, ""
    LOAD = 2, "level body"
    MASK = 2, "row size mask"
    TERM = 4, "members x y"
    BOUND = 2, "members loop factor"
    FOLLOW = 3, "members unique claim relation"
    SAME = 1, "members unique claim row size values"
    HOP_ANY = 1, "members relation"
    SAME_ANY = 1, "members row size values"
    OTHER_ANY = 2, "members"
    UNIQUE = 2, "members claim factor"
    PICK = 1, "members claim factor"
    MOST = 1, "members claim factor relation"
    NEAREST = 1, "members claim factor x"
    SOLE = 1, "members claim factor x"
    WEIGH = 1, "x loop claim"
    OTHER = 2, "x y z"
    DECIDE = 2, "members"
    ANY = 2, "members"
    ABOUT = 2, "x y z"
    VALUE = 2, "members unique claim row size mask onto known step", True
    DISTINCT = 1, "members row size values onto subtracted", True
    TALLY = 1, "members others onto links how", True
    FREQUENCY = 1, "members row size values claim rarest", True
    REPEATED = 1, "members row size values"
    EQUAL = 1, "onto against values"
    RANGE = 1, "onto least most subtracted"
    PUT = 3, "members onto place", True
    NORMALISE = 1, "members onto claim", True

    # Those of `additive` and `minmax`, whose rows hold logits. No program mixes them with the others.
    SCORE = 2, "x module"
    BEST = 1, "row size mask module"
    MERGE = 5, "x y how step module"
    ATTEND = 1, "x how"
    SHIFT = 1, "x referent relation module"
    MATCH = 1, "x row size values module"
    POOL = 1, "x y"
    SUM = 1, "x y times"
    COMPARE = 1, "x constant equal"
    CLASSIFY = 1, "x row size module", True
    AGREE = 1, "onto against place values"
    OFFER = 2, "x onto place", True

    ANSWER = 1, "reading x onto against values least most subtracted negated"
    """Runs once, after the last round."""

    def __new__(cls, *_: object) -> Kind:
        kind = object.__new__(cls)
        kind._value_ = len(cls.__members__)
        return kind

    def __init__(self, slots: int, names: str, distributes: bool = False) -> None:
        self.number: int = self._value_
        self.slots, self.distributes, self.bit = slots, distributes, 1 << self.number
        self.fields: dict[str, int] = {}
        self.operands: list[bool] = []
        for name in names.split():
            self.fields[name] = len(self.operands)
            sets = name in ("members", "others")
            self.operands += (
                [True] * MEMBER_OPERANDS if sets else [name in ("x", "y", "z", "onto", "against")]
            )
        self.words = len(self.operands)

    __hash__ = object.__hash__


KINDS = tuple(Kind)


def bits(*kinds: Kind) -> int:
    """A set of kinds as a number."""
    return sum(kind.bit for kind in set(kinds))


def kinds_in(chosen: int) -> tuple[Kind, ...]:
    return tuple(kind for kind in KINDS if kind.bit & chosen)


CLEVR_KINDS = bits(Kind.FOLLOW, Kind.SAME, Kind.VALUE, Kind.TALLY)
"""One round of these runs any of CLEVR's programs. With no others, no register is negated or added to."""

COMMON_KINDS = CLEVR_KINDS | bits(
    Kind.MASK, Kind.TERM, Kind.UNIQUE, Kind.ANY, Kind.ABOUT, Kind.EQUAL, Kind.RANGE
)
"""These are compiled together, so that a new program seldom needs a new compilation."""

LOGIT_KINDS = bits(*KINDS[Kind.SCORE.number : Kind.ANSWER.number])

CLEVR_LOGIT_KINDS = LOGIT_KINDS & ~bits(Kind.SCORE, Kind.BEST, Kind.OFFER)


class Readout(enum.IntEnum):
    """What `ANSWER` takes its operand for."""

    BOOL = 0
    SET = enum.auto()
    OBJECT = enum.auto()
    NUMBER = enum.auto()
    VALUE = enum.auto()
    EQUAL = enum.auto()
    """The Bool that the kind of this name gives from the same fields, or if `negated` its opposite."""
    RANGE = enum.auto()


class Tally(enum.IntEnum):
    """What an object adds to a number, by whether it is in each of two sets."""

    SUM = 0
    UNION = enum.auto()
    DIFFERENCE = enum.auto()
    """1, plus its membership of the first, less that of the second."""


class Link(enum.IntEnum):
    """How the operands at one place of a tally's two sets depend on each other. Each place has two bits."""

    INDEPENDENT = 0
    IDENTICAL = enum.auto()
    SAME_FACT = enum.auto()
    """They differ only in their weights."""
    DISJOINT = enum.auto()


class Instruction(NamedTuple):
    kind: Kind
    round: int
    slot: int
    words: tuple[int, ...]

    @property
    def operand(self) -> int:
        """Its register, by a number that holds for any layout."""
        return (self.round * len(KINDS) + self.kind.number) * MOST_SLOTS + self.slot + 1 << 2 | REGISTER


@dataclass
class Unit:
    """The code of a program, or of the body of one of its `where`s.

    Attributes:
        answer: the words of its `ANSWER`.
        masks: bit sets of values, each for one attribute; mask 0 has them all.
        bodies: run before this unit, in order, once for each object.
        picks: how many picks it is run for, with every object in turn.
        values: the widest window or distribution over values.
        counts: the most counts in one distribution over numbers.
        kinds: the `bits` of its instructions.
    """

    instructions: list[Instruction] = field(default_factory=list)
    answer: tuple[int, ...] = ()
    masks: list[int] = field(default_factory=lambda: [-1])
    bodies: list[Unit] = field(default_factory=list)
    picks: int = 0
    values: int = 0
    counts: int = 0
    rounds: int = 0
    kinds: int = 0

    @property
    def plain(self) -> bool:
        """Whether one round of CLEVR's kinds runs it."""
        return self.rounds <= 1 and not self.kinds & ~CLEVR_KINDS
