"""Questions whose answer is yes or no, other than comparisons of numbers."""

from symvqa.language.ir import Type
from symvqa.synthetic.questions.facts import exist, infix, needed, negate
from symvqa.synthetic.questions.families import Draft
from symvqa.synthetic.questions.grammar.clauses import some_concept, two_concepts
from symvqa.synthetic.questions.grammar.frames import ask
from symvqa.synthetic.questions.grammar.lexicon import ATTRIBUTE, RELATION, complement
from symvqa.synthetic.questions.grammar.speaker import Speaker
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, ATTRIBUTES, DIRECTIONS, Subprogram, Unfit
from symvqa.synthetic.questions.wording import inflect

_ALIKE = {
    "==": """
        Is {a} the same {word} as {b}?
        Are {a} and {b} [of] the same {word}?
        Do {a} and {b} [have the same {word}|share a {word}|match in {word}]?
        Does {a} [have the same {word} as|share its {word} with] {b}?
        Does the {word} of {a} match [that|the {word}] of {b}?
        {a.introduction} [Is it|Does it have] the same {word} as {b}?
    """,
    "!=": """
        Is {a} a different {word} [from|than] {b}?
        Do {a} and {b} [differ in {word}|have different {word}s]?
        Does the {word} of {a} differ from that of {b}?
    """,
}
_MADE_ALIKE = "[Are {a} and {b} made [of|from] the same material|Is {a} made of the same material as {b}]?"


def is_there(speaker: Speaker) -> Draft:
    group = speaker.group(speaker.depth(), bare=False)
    frames = """
        Is there a {s.one} {here}?
        Are there [any|any|] {s.many} {here}?
        [Can|Do] you see [a {s.one}|any {s.many}]?
        Does [the|this] [image|picture|scene] [have|show|contain|include] [a {s.one}|any {s.many}]?
        [Is a {s.one}|Are any {s.many}] [visible|present|shown]?
    """
    if group.clause:
        frames += "Are there [any] {s.nouns} that {s.are}?"
    return ask(speaker, exist(group.term), frames, s=group)


def is_there_none(speaker: Speaker) -> Draft:
    group = speaker.group(speaker.depth(2), bare=False)
    frames = """
        Is it [true|the case|correct] that there [are no {s.many}|is no {s.one}]?
        Is the [image|picture|scene] [free of|without any] {s.many}?
        True or false: there [are no {s.many}|is no {s.one}].
    """
    return ask(speaker, negate(exist(group.term)), frames, s=group)


def are_there_both(speaker: Speaker) -> Draft:
    first, second = speaker.two_groups(speaker.depth(1), 0)
    one, other = exist(first.term), exist(second.term)
    question, words = speaker.choose([
        (infix("and", one, other), "[both] a {a.one} and [also] a {b.one}"),
        (infix("or", one, other), "either a {a.one} or [else] a {b.one}"),
        (infix("and", one, negate(other)), "a {a.one} but no {b.many} at all"),
    ])  # fmt: skip
    frames = f"[Is there|Can you see|Does the [image|picture|scene] [have|show|contain]] {words}?"
    return ask(speaker, question, frames, a=first, b=second)


def are_alike(speaker: Speaker, attribute: str) -> Draft:
    comparison = "!=" if speaker.extended and speaker.random() < 0.2 else "=="
    first, second = speaker.two_referents(speaker.depth(1), speaker.depth(2), (attribute,))
    question = infix(comparison, *(speaker.facts.query(phrase.term, attribute) for phrase in (first, second)))
    frames = _ALIKE[comparison] + (_MADE_ALIKE if (attribute, comparison) == ("material", "==") else "")
    return ask(speaker, question, frames, a=first, b=second, word=ATTRIBUTE[attribute])


def is_it(speaker: Speaker) -> Draft:
    formula, words, hidden = _property(speaker)
    referent = speaker.referent(speaker.depth(2), hidden)
    holds = bool(referent.term.value & speaker.facts.extent(formula)[0])
    frames = """
        Is {o} {c}?
        {o.introduction} Is it {c}?
        [Is it true|Would you say] that {o} is {c}?
        True or false: {o} is {c}.
    """
    question = Subprogram("verify", (referent.term, formula), Type.BOOL, holds)
    return ask(speaker, question, frames, o=referent, c=inflect(words, plural=False))


def are_all(speaker: Speaker) -> Draft:
    formula, words, hidden = _property(speaker)
    group = speaker.group(speaker.depth(1), hidden, least=2)
    holds = not needed(group.term) & ~speaker.facts.extent(formula)[0]
    frames = """
        Are all [of] the {s.many} {many}?
        Are [all {s.many}|the {s.many} all] {many}?
        Is [every|each] {s.one} {here} {one}?
        Is it true that all [of] the {s.many} are {many}?
    """
    if group.term.value.bit_count() == 2:
        frames += "Are both [of the] {s.many} {many}?"
    one, many = (inflect(words, plural=plural) for plural in (False, True))
    return ask(
        speaker,
        Subprogram("all", (group.term, formula), Type.BOOL, holds),
        frames,
        s=group,
        one=one,
        many=many,
    )


def are_uniform(speaker: Speaker) -> Draft:
    attribute = speaker.choose(ATTRIBUTES)
    group = speaker.group(speaker.depth(1), (attribute,), least=2)
    kinds = len(speaker.facts.tally(group.term, attribute))
    operation, holds = "all_same", kinds == 1
    frames = """
        Are [all|all of|] the {s.many} the same {word}?
        Do [all] the {s.many} [have the same|share one|come in a single] {word}?
    """
    if attribute in ("color", "shape") and speaker.random() < 0.5:
        operation, holds = "all_different", kinds == group.term.value.bit_count()
        frames = """
            Is each {s.one} a different {word}?
            Do the {s.many} all [differ in {word}|have different {word}s]?
        """
    question = Subprogram(operation, (group.term, attribute), Type.BOOL, holds)
    return ask(speaker, question, frames, s=group, word=ATTRIBUTE[attribute])


def is_related(speaker: Speaker) -> Draft:
    relation = speaker.choose(tuple(RELATION))
    # A clause on the subject could be read as the relation that is asked about.
    subject, anchor = speaker.two_referents(0, speaker.depth(2), () if relation in DIRECTIONS else ("size",))
    frames = """
        Is {a} {r} {b}?
        {a.introduction} Is it {r} {b}?
        [Is it true|Would you say] that {a} is {r} {b}?
    """
    question = related(speaker, subject.term, relation, anchor.term)
    return ask(speaker, question, frames, a=subject, b=anchor, r=RELATION[relation])


def is_the_one(speaker: Speaker) -> Draft:
    winner = speaker.nearest(1) if speaker.random() < 0.4 else speaker.extreme()
    contender = speaker.choose(speaker.describer.shuffled(winner.group.term.value))
    hidden = ("size",) if winner.term.operation in ("largest", "smallest") else ()
    concepts = speaker.describer.separate(contender, ~(1 << contender), [], hidden)
    if concepts is None or (
        winner.term.operation == "nearest" and winner.term.arguments[1].value >> contender & 1
    ):
        raise Unfit("the contender cannot be named, or is the anchor")
    subject = speaker.the(concepts)
    frames = "[Is {a}|{a.introduction} Is it] [also] {b}?"
    return ask(speaker, infix("==", subject.term, winner.term), frames, a=subject, b=winner)


def related(speaker: Speaker, subject: Subprogram, relation: str, anchor: Subprogram) -> Subprogram:
    holds = bool(subject.value & speaker.facts.relate(anchor, relation).value)
    return Subprogram("related", (subject, relation, anchor), Type.BOOL, holds)


def _property(speaker: Speaker) -> tuple[Subprogram | str, str, tuple[str, ...]]:
    """A concept or a formula, its words, and the attributes that it is about."""
    if speaker.random() < 0.75:
        concept = some_concept(speaker, ())
        return concept, complement(concept), (ATTRIBUTE_OF[concept],)
    first, second = two_concepts(speaker, ())
    about = (ATTRIBUTE_OF[first], ATTRIBUTE_OF[second])
    lead, link = ("[both]", "and") if about[0] != about[1] and speaker.random() < 0.6 else ("either", "or")
    words = f"{lead} {complement(first)} {link} {complement(second)}"
    return speaker.facts.formula(link, first, second), words, about
