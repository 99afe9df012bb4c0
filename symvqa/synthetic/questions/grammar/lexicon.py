"""The words for concepts, attributes, relations and numbers, as patterns. A repeat is a weight."""

from collections.abc import Sequence

from symvqa.synthetic.questions.terms import ATTRIBUTE_OF

THING = "[object|object|thing|thing|item]</s>"
HERE = "[||||[in the|in this] [image|picture|scene|photo]|here]"
ATTRIBUTE = {"size": "size", "color": "[color|color|color|colour]", "material": "material", "shape": "shape"}

ADJECTIVE = {
    "small": "[small|small|tiny|little]",
    "large": "[large|large|big]",
    "gray": "[gray|gray|grey|silver]",
    "red": "red",
    "blue": "blue",
    "green": "green",
    "brown": "[brown|brown|brown|brown|bronze]",
    "purple": "[purple|purple|purple|purple|violet]",
    "cyan": "[cyan|cyan|cyan|teal|turquoise]",
    "yellow": "[yellow|yellow|yellow|yellow|gold|golden]",
    "rubber": "[rubber|rubber|rubber|matte|matte|matte|dull|nonmetallic]",
    "metal": "[metal|metal|metallic|metallic|shiny|shiny|reflective]",
    "cube": "[cubic|cube-shaped|square]",
    "sphere": "[spherical|ball-shaped]",
    "cylinder": "[cylindrical|cylinder-shaped]",
}
_NOUN = {
    "cube": "[cube</s>|cube</s>|cube</s>|block</s>|block</s>|box</es>|square</s>]",
    "sphere": "[sphere|sphere|sphere|sphere|ball|ball|ball|circle]</s>",
    "cylinder": "cylinder</s>",
}

RELATION = {
    **{
        side: f"[[|to the|on the] {side} of|to the {side} of|on the {side} side of|further {side} than]"
        for side in ("left", "right")
    },
    "front": "[in front of|in front of|in front of|further forward than]",
    "behind": "[behind|behind|behind|in back of|further back than]",
    "larger": "[larger|bigger] than",
    "smaller": "smaller than",
}
_FURTHEST = "{} [that is] [furthest|farthest]"
SUPERLATIVE = {
    "left": ("leftmost {}", f"{_FURTHEST} [to the] left", "{} on the far left"),
    "right": ("rightmost {}", f"{_FURTHEST} [to the] right", "{} on the far right"),
    "front": ("[frontmost|foremost] {}", "{} [closest to|nearest] the front", "{} at the very front"),
    "behind": ("[rearmost|backmost] {}", f"{_FURTHEST} back", "{} at the very back"),
    "larger": ("[largest|biggest] {}",),
    "smaller": ("[smallest|smallest|tiniest] {}",),
}
OF_IT = {
    "left": "[to|on] <its/their> left",
    "right": "[to|on] <its/their> right",
    "front": "in front of <it/them>",
    "behind": "behind <it/them>",
}
BOUND = {
    "==": "[exactly|exactly|precisely]",
    ">=": "[at least|at least|no fewer than]",
    "<=": "[at most|no more than]",
    ">": "[more than|more than|over]",
    "<": "[fewer than|less than]",
}
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def numeral(number: int) -> str:
    return f"[{_NUMBERS[number]}|{_NUMBERS[number]}|{number}]" if number < len(_NUMBERS) else str(number)


def noun_phrase(concepts: Sequence[str]) -> str:
    """Adjectives and a noun, for concepts in their spoken order."""
    words = [ADJECTIVE[concept] for concept in concepts]
    if concepts and (noun := _NOUN.get(concepts[-1])):
        return " ".join([*words[:-1], noun])
    return " ".join([*words, THING])


def complement(concept: str) -> str:
    """What follows "is" or "are" to say that something has a concept."""
    if concept in _NOUN:
        return f"[<a/> {_NOUN[concept]}|<a/> {_NOUN[concept]}|{ADJECTIVE[concept]}]"
    if ATTRIBUTE_OF[concept] == "material":
        return f"[{ADJECTIVE[concept]}|{ADJECTIVE[concept]}|made of {concept}]"
    return ADJECTIVE[concept]
