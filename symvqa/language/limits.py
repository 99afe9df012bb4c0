"""The stated limits. Input past one is refused before any real work."""

from symvqa.language.errors import InputError

OPERATIONS = 4096
"""Operations in a program, after `def` expansion."""

NESTING = 200
"""Brackets, prefix operators and `def` calls inside one another."""

PROGRAM_CHARACTERS = 250_000

DIGITS = 36
"""In the numerator and in the denominator of a number that a program spells, or that is a true answer."""

COMPUTED_DIGITS = 1000
"""The same for a number that a program works out."""

VALUES = 2**16
"""The possible values of a number, where they all have to be listed."""

NUMBER = 10**9
"""On the vector machine, the magnitude of a number that a program spells or adds up."""

COUNTS = 128
"""On the vector machine, counts that are added or subtracted in one number."""

WHERE_NESTING = 32
"""Uses of `where` that are built on one another."""

INSTRUCTIONS = 16_384
"""Instructions that one program lowers to."""

OBJECTS = 1024
"""Objects in a scene."""

PASSES = 2**17
"""Runs of a program's innermost part, which is `objects ** (nested wheres and shared picks)`."""

TIE = 1e-5
"""Squared distances that differ by less than this share are equal."""

BODIES = 1024
"""Room for the bodies of `where`s: the most at each depth, multiplied over the depths."""

TOLERANCE = 0.02
"""How far from 1 a distribution may sum. Within this it is normalised."""

PIXELS = 80_000_000
"""Pixels in an image."""

WEIGHT = 100
"""An operation's weight. Only `additive` takes one above 1."""


def check_objects(count: int) -> None:
    if count > OBJECTS:
        raise InputError(f"a scene has {count:,} objects; the limit is {OBJECTS:,}")
