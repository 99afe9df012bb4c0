"""The entry points that take a semantics, on the vector machine unless a test names another."""

from functools import partial

import symvqa
from symvqa.vector.instructions import KINDS, LOGIT_KINDS, Kind, bits

pack = partial(symvqa.pack, semantics="meanfield")
run = partial(symvqa.run, semantics="meanfield")

EVERY_KIND = bits(*KINDS) & ~LOGIT_KINDS & ~Kind.ANSWER.bit
CORE_KINDS = EVERY_KIND & ~bits(
    Kind.LOAD,
    Kind.BOUND,
    Kind.WEIGH,
    Kind.MOST,
    Kind.NEAREST,
    Kind.DISTINCT,
    Kind.REPEATED,
    Kind.FREQUENCY,
    Kind.DECIDE,
)
"""Those of programs without extended operations or loops."""
