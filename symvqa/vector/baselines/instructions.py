"""What the fields of these semantics' instructions hold."""

import enum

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


class Attend(enum.IntEnum):
    """What `ATTEND` makes of its row."""

    SOFTMAX = 0
    PEAK = enum.auto()
    MEMBERS = enum.auto()
