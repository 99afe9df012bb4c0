"""The instruction set: what lowering writes and the machine reads.

An instruction gives a row (one probability for each object; a Bool repeats its probability) or a
distribution (over numbers or values). Instruction `i` writes register `i + 1`. Register 0 holds
the row of certainty and the empty distribution, so a field left at 0 has no effect.

An operand names a row: `index << 2 | REGISTER | NEGATED`, where the index is a register or a row
of the scene's facts. Most kinds start from the *members*: the conjunction of the seven operands in
`facts` and `registers`. Those that read an attribute take a *window* of `size` fact rows from
`row` on, and `mask` picks the values of it that matter.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

NEGATED, REGISTER = 1, 2
TRUE, FALSE = 0, NEGATED

NEVER_ROW, EXISTENCE_ROW, FIRST_CONCEPT_ROW = 1, 2, 3

FACT_OPERANDS, REGISTER_OPERANDS = 5, 2

LOOPS_PER_LEVEL = 8
"""Room in the machine's list of bound objects for one unit: its variable, then its picks."""

# Flags, in field `b`.
PRESUPPOSES = 1
"""The probability that the instruction has a value goes into the program's validity."""
FACTOR = 2
"""Give P(referent = i) / P(i is a member), by which joint probabilities with the description scale."""
RAREST = 4


BOOL, ROW, DISTRIBUTION = range(3)
"""How `ANSWER` reads its operand."""


class Kind(enum.IntEnum):
    """What an instruction does. The kernel of the same name documents its fields."""

    NOTHING = 0
    TERM = enum.auto()
    MASK = enum.auto()
    UNIQUE = enum.auto()
    HOP = enum.auto()
    SAME = enum.auto()
    ANY = enum.auto()
    ABOUT = enum.auto()
    VALUE = enum.auto()
    EQUAL = enum.auto()
    TALLY = enum.auto()
    TALLY_PAIR = enum.auto()
    TALLY_SAME = enum.auto()
    RANGE = enum.auto()
    ANSWER = enum.auto()

    PICK = enum.auto()
    HOP_ANY = enum.auto()
    SAME_ANY = enum.auto()
    OTHER = enum.auto()
    OTHER_ANY = enum.auto()
    PUT = enum.auto()
    SLOT = enum.auto()
    DECIDE = enum.auto()

    BOUND = enum.auto()
    WEIGH = enum.auto()
    LOAD = enum.auto()
    MOST = enum.auto()
    NEAREST = enum.auto()
    SOLE = enum.auto()
    DISTINCT = enum.auto()
    REPEATED = enum.auto()
    FREQUENCY = enum.auto()
    NORMALISE = enum.auto()

    WEIGHT = enum.auto()

    SCORE = enum.auto()
    BEST = enum.auto()
    MERGE = enum.auto()
    ATTEND = enum.auto()
    SHIFT = enum.auto()
    MATCH = enum.auto()
    POOL = enum.auto()
    SUM = enum.auto()
    COMPARE = enum.auto()
    CLASSIFY = enum.auto()
    AGREE = enum.auto()
    OFFER = enum.auto()
    READ = enum.auto()


# The machine is compiled with whole groups, so that a new program seldom needs a new compilation.
GROUPS = (
    frozenset(kind for kind in Kind if Kind.TERM <= kind <= Kind.ANSWER),
    frozenset(kind for kind in Kind if Kind.PICK <= kind <= Kind.DECIDE),
    frozenset(kind for kind in Kind if Kind.BOUND <= kind <= Kind.NORMALISE),
)

LOGIT_KINDS = frozenset(kind for kind in Kind if kind >= Kind.SCORE)
"""The kinds of `additive` and `minmax`, whose rows hold logits. No program mixes them with the others."""


CERTAIN = 1000.0
"""The logit of a fact that is certain."""


class Module(enum.IntEnum):
    """What kind of step reads a score. Each may have its own calibration."""

    SELECT = 0
    FILTER = enum.auto()
    QUERY = enum.auto()
    VERIFY = enum.auto()


class Merge(enum.IntEnum):
    """How `MERGE` joins two rows of logits."""

    LESSER = 0
    ADDED = enum.auto()
    SCALED = enum.auto()


class Reading(enum.IntEnum):
    """What `READ` takes its operand for."""

    BOOL = 0
    SET = enum.auto()
    OBJECT = enum.auto()
    NUMBER = enum.auto()
    VALUE = enum.auto()


class Instruction(NamedTuple):
    """Sixteen fields fill one cache line. Kinds with an operand `z` have no members, so it is in `fact0`."""

    kind: int
    fact0: int = TRUE
    fact1: int = TRUE
    fact2: int = TRUE
    fact3: int = TRUE
    fact4: int = TRUE
    register0: int = TRUE
    register1: int = TRUE
    x: int = TRUE
    y: int = TRUE
    onto: int = 0
    row: int = 0
    size: int = 0
    mask: int = 0
    a: int = 0
    b: int = 0


FIELDS = {name: position for position, name in enumerate(Instruction._fields)} | {"z": 1}
OPERAND_FIELDS = slice(FIELDS["fact0"], FIELDS["y"] + 1)


@dataclass
class Unit:
    """The code of a program, or of the body of one of its `where`s. Its last instruction gives the result.

    Attributes:
        masks: bit sets of values, each for one attribute; mask 0 has them all.
        bodies: run before this unit, in order, once for each object.
        picks: how many picks it is run for, with every object in turn.
        values: the widest window or distribution over values.
        counts: the most counts in one distribution over numbers.
    """

    instructions: list[Instruction] = field(default_factory=list)
    masks: list[int] = field(default_factory=lambda: [-1])
    bodies: list[Unit] = field(default_factory=list)
    picks: int = 0
    values: int = 0
    counts: int = 0
