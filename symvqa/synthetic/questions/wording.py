"""From a pattern to a sentence.

`[a|b]` is one of the alternatives and `[a]` is optional, as in CLEVR's templates. `<is/are>` is
the singular or the plural, whichever the phrase that it ends up in calls for.
"""

import re
from random import Random

_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_NUMBER = re.compile(r"<([^<>/]*)/([^<>/]*)>")
_ARTICLE = re.compile(r"\b([Aa]) (?=[aeio])")
_LOOSE_MARK = re.compile(r" (?=[?,;:.])")


def inflect(pattern: str, *, plural: bool) -> str:
    """The pattern in one grammatical number.

    >>> inflect("box</es> that <is/are> red", plural=True)
    'boxes that are red'
    """
    return _NUMBER.sub(lambda found: found[1 + plural], pattern)


def sentence(pattern: str, rng: Random) -> str:
    """Make every choice, and tidy the articles, spaces and first letter.

    >>> sentence("is there a  [object|object] []?", Random(0))
    'Is there an object?'
    """

    def choose(found: re.Match[str]) -> str:
        options = found[1].split("|") if "|" in found[1] else [found[1], ""]
        return options[int(rng.random() * len(options))]

    made = 1
    while made:
        pattern, made = _CHOICE.subn(choose, pattern)
    text = _LOOSE_MARK.sub("", " ".join(pattern.split())).replace(" a other ", " another ")
    text = _ARTICLE.sub(r"\1n ", text)
    return text[:1].upper() + text[1:]
