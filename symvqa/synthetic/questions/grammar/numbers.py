"""Questions whose answer is a number, and those that compare numbers."""

from symvqa.language.ir import Type
from symvqa.synthetic.questions.facts import combine, contains, count, infix, needed
from symvqa.synthetic.questions.families import Draft
from symvqa.synthetic.questions.grammar.clauses import some_concept
from symvqa.synthetic.questions.grammar.frames import ask
from symvqa.synthetic.questions.grammar.lexicon import ATTRIBUTE, BOUND, complement, numeral
from symvqa.synthetic.questions.grammar.speaker import Speaker
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, Subprogram, Unfit
from symvqa.synthetic.questions.wording import inflect

_MORE = """
    Are there more {a.many} than [there are] {b.many}?
    Are there more {a.many} than {b.many} {here}?
    Do {a.many} outnumber {b.many} {here}?
    Does the [image|picture|scene] [have|show|contain] more {a.many} than {b.many}?
    Is the [number|count] of {a.many} [higher|larger|greater] than [that|the number] of {b.many}?
"""
_FEWER = """
    Are there [fewer|fewer|less] {a.many} than [there are] {b.many}?
    Are there fewer {a.many} than {b.many} {here}?
    Does the [image|picture|scene] [have|show|contain] fewer {a.many} than {b.many}?
    Is the [number|count] of {a.many} [lower|smaller|less] than [that|the number] of {b.many}?
"""
_COMPARISONS = {
    ">": _MORE,
    "<": _FEWER,
    "==": """
        Are there [exactly|just] as many {a.many} as [there are] {b.many}?
        Is there [an equal|the same] [number|amount] of {a.many} and {b.many} {here}?
        Does the number of {a.many} [equal|match] the number of {b.many}?
        Are {a.many} and {b.many} equal in number?
    """,
    ">=": "Are there [at least as many {a.many} as|no fewer {a.many} than] [there are] {b.many}?",
    "<=": "Are there [at most as many {a.many} as|no more {a.many} than] [there are] {b.many}?",
    "!=": "[Does the number of {a.many} differ|Is the count of {a.many} different] from that of {b.many}?",
}


def how_many(speaker: Speaker) -> Draft:
    group = speaker.group(speaker.depth())
    frames = """
        How many {s.nouns} {s.are}?
        How many {s.nouns} {s.are} {here}?
        How many {s.many} [are there|can you see|are visible|are shown|can be seen|are present] {here}?
        How many {s.many} [are in|appear in] [the|this] [image|picture|scene]?
        What number of {s.nouns} {s.are}?
        What is the [total] [number|count] of {s.many} {here}?
        [Count|Please count|Give the number of] [all] {s.many}.
    """
    if group.clause and speaker.facts.filter(speaker.facts.scene(), *group.concepts).value.bit_count() > 1:
        frames += "[How many of the {s.nouns} {s.are}|Of [all] the {s.nouns}, how many {s.are}]?"
    return ask(speaker, count(group.term), frames, s=group)


def how_many_of_either(speaker: Speaker) -> Draft:
    first, second = speaker.two_groups(speaker.depth(2), 0)
    either = combine("union", first.term, second.term)
    frames = """
        How many [objects|things|items] are [either] {a.many} or {b.many}?
        Count [everything that is|whatever is] [either] a {a.one} or a {b.one}.
        How many [objects|things] {here} count as {a.many} or [as] {b.many}?
    """
    return ask(speaker, count(either), frames, a=first, b=second)


def how_many_remain(speaker: Speaker) -> Draft:
    kept, removed = speaker.group(0, least=2), speaker.group(speaker.depth(1), least=1, bare=False)
    if not kept.term.value & removed.term.value or contains(removed.term, kept.term):
        raise Unfit("the removal is idle, or its text gives the answer")
    frames = """
        If [every|each] {b.one} were [removed|taken away], how many {a.many} would [remain|be left]?
        [Take away|Remove|Ignore] [every|any] {b.one}. How many {a.many} [remain|are left]?
        [Not counting|Leaving out|Apart from|Excluding] any {b.many}, how many {a.many} are there?
    """
    return ask(speaker, count(combine("difference", kept.term, removed.term)), frames, a=kept, b=removed)


def total(speaker: Speaker) -> Draft:
    first, second = speaker.two_groups(speaker.depth(1), 0)
    if first.term.value & second.term.value:
        raise Unfit("it is unclear whether an object in both sets counts twice")
    frames = """
        What is the number of {a.many} plus the number of {b.many}?
        How many {a.many} and {b.many} are there [in total|altogether|in all|combined]?
        Add the number of {a.many} to the number of {b.many}. What [do you get|is the sum]?
    """
    return ask(speaker, infix("+", count(first.term), count(second.term)), frames, a=first, b=second)


def surplus(speaker: Speaker) -> Draft:
    groups = speaker.two_groups(speaker.depth(1), speaker.depth(1))
    fewer, more = sorted(groups, key=lambda group: group.term.value.bit_count())
    question = infix("-", count(more.term), count(fewer.term))
    if not question.value:
        raise Unfit("neither set is the larger")
    frames = """
        How many more {a.many} are there than {b.many}?
        By how many do {a.many} outnumber {b.many}?
        How many fewer {b.many} than {a.many} are there?
        What is the number of {a.many} minus the number of {b.many}?
    """
    return ask(speaker, question, frames, a=more, b=fewer)


def variety(speaker: Speaker) -> Draft:
    attribute = speaker.choose(("color", "color", "color", "shape", "shape", "size", "material"))
    group = speaker.group(speaker.depth(1), (attribute,), least=2)
    found = len(speaker.facts.tally(group.term, attribute))
    frames = """
        How many [different|distinct|unique] {word}s [are there|appear|can you find] among the {s.many}?
        How many [different] {word}s do the {s.many} [have|come in]?
        Among the {s.many}, how many [different|distinct] {word}s [are there|occur|are represented]?
    """
    if not group.concepts and not group.clause:
        frames += "How many [different|distinct|kinds of] {word}s [are there|can you see|are shown] {here}?"
    question = Subprogram("distinct", (group.term, attribute), Type.NUMBER, found)
    return ask(speaker, question, frames, s=group, word=ATTRIBUTE[attribute])


def compare_counts(speaker: Speaker, comparisons: list[str]) -> Draft:
    comparison = speaker.choose(comparisons)
    first, second = speaker.two_groups(speaker.depth(2), speaker.depth(1))
    question = infix(comparison, count(first.term), count(second.term))
    return ask(speaker, question, _COMPARISONS[comparison], a=first, b=second)


def reaches_number(speaker: Speaker) -> Draft:
    group, bound = speaker.group(speaker.depth(2)), speaker.choose(("==", *BOUND))
    found = count(group.term)
    number = max(1, found.value + speaker.choose((-1, 0, 0, 1)))
    frames = """
        {be} there {bound} {number} {s} {here}?
        Does the [image|picture|scene] [have|show|contain] {bound} {number} {s}?
        [Can|Do] you [see|count] {bound} {number} {s}?
    """
    words = {"be": "Is" if number == 1 else "Are", "bound": BOUND[bound], "number": numeral(number)}
    return ask(speaker, infix(bound, found, number), frames, s=group.said(plural=number > 1), **words)


def majority(speaker: Speaker) -> Draft:
    concept, facts = some_concept(speaker, ()), speaker.facts
    group = speaker.group(speaker.depth(1), (ATTRIBUTE_OF[concept],), least=3)
    needed(group.term)
    whole = group.term._replace(unhopped=())
    having, lacking = (count(facts.filter(whole, x)) for x in (concept, facts.formula("not", concept)))
    frames = "Are [most|more than half|the majority] of the {s.many} {c}?"
    return ask(
        speaker, infix(">", having, lacking), frames, s=group, c=inflect(complement(concept), plural=True)
    )
