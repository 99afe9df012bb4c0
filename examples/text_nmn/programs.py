"""Text-NMN's modules as definitions, and the 17 types of program that they make.

A question has up to three phrases. `a` and `b` are concepts of events. `role` leads from an event to a name.
"""

import re

import symvqa

MODULES = """
def find(phrase) = select(phrase)
def find_one(phrase, kind) = select(phrase, kind) | unique
def find_num(events) = events | filter(numbered) | unique | query(number)
def max_num(events) = events | filter(numbered) | most(greater)
def min_num(events) = events | filter(numbered) | most(less)
def relocate(events) = events | unique | relate(role) | unique
def years(events) = given(max(events, year) - min(events, year), count(events) == 2)
def two(kind) = union(find_one(a, kind), find_one(b, kind))
def gap(kind, measure) = query(find_one(a, kind), measure) - query(find_one(b, kind), measure)
def greater_one(difference) = which(a: difference > 0, b: difference < 0)
def lesser_one(difference) = which(a: difference < 0, b: difference > 0)
"""
MEASUREMENTS = ("number", "year", "day")
DOMAIN = symvqa.load_domain(
    {
        "definitions": MODULES,
        "attributes": {
            "phrase": {"values": ["a", "b"], "exclusive": False},
            "mention": {"values": ["numbered", "dated"], "exclusive": False},
            **{name: {"numeric": True, "optional": True} for name in MEASUREMENTS},
        },
        "relations": {"role": {}, "greater": {"converse": "less"}},
    }
)
PROGRAMS = {
    "count_find": "find(a) | count",
    "count_filterfind": "find(a) | filter(b) | count",
    "num_find": "find(a) | find_num",
    "num_filterfind": "find(a) | filter(b) | find_num",
    "max_find": "find(a) | max_num | find_num",
    "max_filterfind": "find(a) | filter(b) | max_num | find_num",
    "min_find": "find(a) | min_num | find_num",
    "min_filterfind": "find(a) | filter(b) | min_num | find_num",
    "relocate_find": "find(a) | relocate",
    "relocate_maxfind": "find(a) | max_num | relocate",
    "relocate_maxfilterfind": "find(a) | filter(b) | max_num | relocate",
    "relocate_minfind": "find(a) | min_num | relocate",
    "relocate_minfilterfind": "find(a) | filter(b) | min_num | relocate",
    "yeardiff_find": "find(a) | filter(dated) | years",
    "yeardiff_find2": "two(dated) | years",
    "number_comparison": "gap(numbered, number) | {which}",
    "date_comparison": "gap(dated, day) | {which}",
}

LESSER = r"\b(fewer|less|smaller|first|earlier)\b.* or "
ROLE = r"^(Who|Which player) \w+"
FILTER = r"(\b(in|of|during) the )?\w+( two)? (half|quarters?)|(?<=was ).* 's?(?= )"
FRAME = r"^How many( yards| years)?( was| did)?|(the )?(longest|shortest)|(of|in) the game"
PAIRS = (
    r"(?:.*[:,]|.*\b(?:more|fewer|less))(?P<a>.+) or (?P<b>.+)",
    r".*\b(?:between|from) (?P<a>.+?) (?:and|to when) (?P<b>.+)",
    r"How many years after (?P<a>.+) (?:did|was) (?P<b>.+)",
    r"(?P<a>.+) how many years after (?P<b>.+)",
)


def program(question):
    which = "lesser_one" if re.search(LESSER, question.text) else "greater_one"
    return PROGRAMS[question.type].format(which=which)


def is_about_two(question):
    return question.type.endswith(("comparison", "find2"))


def phrases(question):
    """The program's arguments, cut from the question's text. One that no pattern finds is all of the text."""
    whole = rest = question.text.removesuffix(" ?")
    found = {}
    if is_about_two(question):
        pairs = (match.groupdict() for pattern in PAIRS if (match := re.match(pattern, whole)))
        found = next(pairs, {"a": whole, "b": whole})
    else:
        for name, module, pattern in (("role", "relocate", ROLE), ("b", "filter", FILTER)):
            if module in question.type:
                found[name] = match[0] if (match := re.search(pattern, rest)) else ""
                rest = rest.replace(found[name], "", 1)
        found["a"] = re.sub(FRAME, "", rest)
    return {name: found[name].split() or whole.split() for name in sorted(found)}


def module_program(question, module):
    """The part of the question's program whose output a module's marked spans are about."""
    events = "find(a) | filter(b)" if "filter" in question.type else "find(a)"
    two = "two(numbered)" if question.type == "number_comparison" else "two(dated)"
    return {
        "find-events": "find(a)",
        "find-one-event": "find(a)",
        "find-two-events": two,
        "after-filter-events": events,
        "after-max-event": f"{events} | max_num",
        "after-min-event": f"{events} | min_num",
        "find-nums": f"{events} | filter(numbered)",
        "ground-two-nums": two,
        "ground-two-dates": two if is_about_two(question) else "find(a) | filter(dated)",
        "relocate": program(question),
    }[module]
