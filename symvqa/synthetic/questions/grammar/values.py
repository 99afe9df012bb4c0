"""Questions whose answer is a size, a color, a material, a shape or a side."""

from symvqa.language.ir import OPTION, Type
from symvqa.synthetic.questions.facts import CONVERSE, count, infix
from symvqa.synthetic.questions.families import Draft
from symvqa.synthetic.questions.grammar.frames import ask
from symvqa.synthetic.questions.grammar.lexicon import ATTRIBUTE, complement, noun_phrase
from symvqa.synthetic.questions.grammar.speaker import Speaker
from symvqa.synthetic.questions.grammar.truths import related
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, ATTRIBUTES, DIRECTIONS, VALUES, Subprogram, Unfit
from symvqa.synthetic.questions.wording import inflect

_QUERY = """
    What {word} is {o}?
    [What|What|Which] {word} is {o} {here}?
    [What is|What is|What's] the {word} of {o}?
    [What|Which] {word} does {o} have?
    {o} [is|has] [what|which] {word}?
    {o.introduction} [What {word} is it|What is its {word}|Which {word} does it have]?
    [Name|Tell me|Give|Identify] the {word} of {o}.
    [Can|Could] you tell [me] what {word} {o} is?
"""
_QUERIES = {
    "size": _QUERY + "How [big|large] is {o}?\n{o.introduction} How [big|large] is it?",
    "color": _QUERY,
    "material": _QUERY
    + "What [material] is {o} made [of|from|out of]?\n{o.introduction} What is it made of?",
    "shape": _QUERY + "What [kind|type|sort] of [shape|object|solid] is {o}?",
}
_FREQUENCIES = {"commonest": (max, "most"), "rarest": (min, "least")}


def what_value(speaker: Speaker, attribute: str) -> Draft:
    referent = speaker.referent(speaker.depth(), (attribute,))
    question = speaker.facts.query(referent.term, attribute)
    return ask(speaker, question, _QUERIES[attribute], o=referent, word=ATTRIBUTE[attribute])


def this_or_that(speaker: Speaker, attribute: str) -> Draft:
    referent = speaker.referent(speaker.depth(2), (attribute,))
    value = speaker.facts.query(referent.term, attribute).value
    options = speaker.describer.rng.sample([value, _another(speaker, value)], 2)
    frames = """
        Is {o} {a} or {b}?
        {o.introduction} Is it {a} or {b}?
        Would you say that {o} is {a} or {b}?
        Which [describes|fits] {o}[,|:] {a} or {b}?
    """
    first, second = (inflect(complement(option), plural=False) for option in options)
    question = Subprogram("choose", (referent.term, *options), Type.VALUE, value)
    return ask(speaker, question, frames, o=referent, a=first, b=second)


def shared_value(speaker: Speaker, attribute: str) -> Draft:
    group = speaker.group(speaker.depth(1), (attribute,), least=2, bare=False)
    if len(speaker.facts.tally(group.term, attribute)) > 1:
        raise Unfit("the objects do not agree")
    question = speaker.facts.query(
        Subprogram("pick", (group.term,), Type.OBJECT, group.term.value), attribute
    )
    frames = """
        What {word} are [all] the {s.many}?
        [What|Which] {word} do the {s.many} [share|have in common|all have]?
        The {s.many} [all] have the same {word}. [What|Which] is it?
    """
    return ask(speaker, question, frames, s=group, word=ATTRIBUTE[attribute])


def by_frequency(speaker: Speaker, attribute: str) -> Draft:
    operation = speaker.choose(("commonest", "commonest", "rarest"))
    best, degree = _FREQUENCIES[operation]
    group = speaker.group(speaker.depth(1), (attribute,), least=3)
    tally = speaker.facts.tally(group.term, attribute)
    winners = [value for value, number in tally.items() if number == best(tally.values())]
    if len(winners) > 1 or len(tally) < 2:
        raise Unfit("there is a tie, or no contest")
    frames = """
        [What|Which] is the {degree} [common|frequent] {word} [among|of] the {s.many}?
        [What|Which] {word} [appears|occurs|shows up] {degree} [often|frequently] among the {s.many}?
        Among the {s.many}, which {word} is [the] {degree} common?
    """
    if not group.concepts and not group.clause:
        frames += "[What|Which] {word} [is [the] {degree} common|do you see {degree} often] {here}?"
    question = Subprogram(operation, (group.term, attribute), Type.VALUE, winners[0])
    return ask(speaker, question, frames, s=group, degree=degree, word=ATTRIBUTE[attribute])


def more_of_which(speaker: Speaker, attribute: str) -> Draft:
    facts, value = speaker.facts, speaker.choose(VALUES[attribute])
    shared = speaker.describer.narrow(facts.scene(), (attribute,), least=2)
    options = [value, _another(speaker, value)]
    described = [
        sorted([*shared, option], key=lambda c: ATTRIBUTES.index(ATTRIBUTE_OF[c])) for option in options
    ]
    first, second = (count(facts.filter(facts.scene(), *description)) for description in described)
    comparison, degree = speaker.choose([(">", "more"), (">", "more"), ("<", "fewer")])
    tests = [infix(comparison, first, second), infix(comparison, second, first)]
    frames = """
        Are there {degree} {a} or {b} {here}?
        [Which|What] are there {degree} of[,|:] {a} or {b}?
        Does the [image|picture|scene] [have|show] {degree} {a} or {degree} {b}?
    """
    a, b = (inflect(noun_phrase(description), plural=True) for description in described)
    return ask(speaker, _which(options, tests), frames, a=a, b=b, degree=degree)


def which_side(speaker: Speaker) -> Draft:
    subject, anchor = speaker.two_referents(0, speaker.depth(2))
    sides = [side := speaker.choose(DIRECTIONS), CONVERSE[side]]
    tests = [related(speaker, subject.term, side, anchor.term) for side in sides]
    frames = "[Is {a}|{a.introduction} Is it] {one} or {other} {b}?"
    return ask(
        speaker, _which(sides, tests), frames, a=subject, b=anchor, one=_side(side), other=_side(sides[1])
    )


def _side(direction: str) -> str:
    """A wording that contains the answer as it is spelt."""
    return {"front": "in front of", "behind": "behind"}.get(direction, f"to the {direction} of")


def _another(speaker: Speaker, value: str) -> str:
    return speaker.choose([rival for rival in VALUES[ATTRIBUTE_OF[value]] if rival != value])


def _which(labels: list[str], tests: list[Subprogram]) -> Subprogram:
    holding = [label for label, test in zip(labels, tests, strict=True) if test.value]
    if len(holding) != 1:
        raise Unfit("not exactly one of the options holds")
    options = tuple(Subprogram(OPTION, pair, Type.OPTION, None) for pair in zip(labels, tests, strict=True))
    return Subprogram("which", options, Type.VALUE, holding[0])
