"""Clauses narrow a noun, nest up to three deep, and attach to the nearest noun before them, as in CLEVR.

| clause | program |
|---|---|
| left of A; behind A and (or) left of B; of the same size as A | `relate`, `intersect`, `union`, `same` |
| that is not red; neither brown nor a cylinder | concept formulas |
| between A and B, from left to right | `between` |
| larger than A; a different color from A | `relate(o, larger)`, `difference` |
| behind some cylinder; that has A on its left | `relate` of a set, `inverse` |
| that share their color with another object | `same` of a set |
| that have at least two cubes behind them | `where`, nested once |
| the leftmost cube; the second from the right; the ball closest to A | `most`, `nearest` |

The default language keeps the first row, and plain filters ("that is red").
"""

from symvqa.language.ir import Type
from symvqa.synthetic.questions.descriptions import unhidden
from symvqa.synthetic.questions.facts import CONVERSE, combine, count, infix, needed
from symvqa.synthetic.questions.grammar.lexicon import (
    ATTRIBUTE,
    BOUND,
    OF_IT,
    RELATION,
    complement,
    noun_phrase,
    numeral,
)
from symvqa.synthetic.questions.grammar.phrases import Clause
from symvqa.synthetic.questions.grammar.speaker import ClauseRule, Hidden, Speaker
from symvqa.synthetic.questions.terms import ATTRIBUTE_OF, DIRECTIONS, VALUES, Subprogram, Unfit
from symvqa.synthetic.questions.wording import inflect


def beside(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    anchor = speaker.referent(depth)
    relation = speaker.describer.direction(anchor.term)
    return Clause(speaker.facts.relate(anchor.term, relation), f"{RELATION[relation]} {anchor}")


def beside_two(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    # To make clear what is joined, the first anchor has no clause, and inside another clause the
    # "both" or "either" is always said.
    first, second = beside(speaker, 0, hidden), beside(speaker, depth, hidden)
    operation, lead, link = speaker.choose([("intersect", "both", "and")] * 2 + [("union", "either", "or")])
    term = combine(operation, first.term, second.term)
    lead = f"[{lead}]" if speaker.nesting == 1 else lead
    return Clause(term, f"{lead} {first.rest} {link} {second.rest}", reducible=False)


def alike(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    attribute = speaker.choose(unhidden(hidden))
    anchor, word = speaker.referent(depth, (attribute,)), ATTRIBUTE[attribute]
    if anchor.group.clause and attribute in anchor.group.clause.settles:
        raise Unfit("the anchor's description says whether anything matches it")
    verb, rest = speaker.choose([
        ("<is/are>", f"[{'made of' if attribute == 'material' else 'of'}] the same {word} as"),
        ("<has/have>", f"the same {word} as"),
        ("share<s/>", f"[a|<its/their>] {word} with"),
        ("match<es/>", f"the {word} of"),
    ])  # fmt: skip
    term = speaker.facts.same(anchor.term, attribute)
    return Clause(term, f"{rest} {anchor}", verb, False, (attribute,), excludes_anchor=True)


def having(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    concept = some_concept(speaker, hidden)
    return _of_concepts(speaker, concept, complement(concept), concept)


def lacking(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    concept = some_concept(speaker, hidden)
    return _of_concepts(speaker, speaker.facts.formula("not", concept), f"not {complement(concept)}", concept)


def one_of_two(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    first, second = two_concepts(speaker, hidden)
    formula, lead, link = speaker.facts.formula("or", first, second), "[either]", "or"
    if speaker.random() < 0.5:
        formula, lead, link = speaker.facts.formula("not", formula), "neither", "nor"
    words = f"{lead} {complement(first)} {link} {complement(second)}"
    return _of_concepts(speaker, formula, words, first, second)


def unlike(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    attribute, facts = speaker.choose(unhidden(hidden)), speaker.facts
    anchor, word = speaker.referent(depth, (attribute,)), ATTRIBUTE[attribute]
    same = facts.same(anchor.term, attribute)
    others = Subprogram("others", (anchor.term,), Type.SET, facts.everything & ~anchor.term.value)
    term = facts.hop("difference", (others, same), others.value & ~same.value, 1 - same.prior)
    rest = f"[a different {word} [from|than]|not the same {word} as] {anchor}"
    return Clause(term, rest, reducible=False, settles=(attribute,))


def sized(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    if "size" in hidden:
        raise Unfit("a comparison of sizes gives the size away")
    anchor, relation = speaker.referent(depth, ("size",)), speaker.choose(("larger", "smaller"))
    term = speaker.facts.relate(anchor.term, relation)
    return Clause(term, f"{RELATION[relation]} {anchor}", settles=("size",))


def between(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    (first, second), facts = speaker.two_referents(0, depth), speaker.facts
    one, other = (phrase.term.value.bit_length() - 1 for phrase in (first, second))
    left, right = facts.rows["left"], facts.rows["right"]
    found = left[one] & right[other] | left[other] & right[one]
    term = facts.hop("between", (first.term, second.term), found, 0.25)
    return Clause(term, f"[|||in] between {first} and {second}")


def beside_any(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    anchors, relation = speaker.group(depth, least=2, bare=False), speaker.choose(DIRECTIONS)
    rest = f"{RELATION[relation]} [some|at least one] {anchors.one}"
    return Clause(speaker.facts.relate(anchors.term, relation), rest)


def seen_from(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    """The relation told from the anchor's side: "that has the cube on its left"."""
    anchor, relation = speaker.described(0), speaker.choose(DIRECTIONS)
    inverse = Subprogram("inverse", (relation,), Type.RELATION, None)
    term = speaker.facts.relate(anchor.term, CONVERSE[relation])._replace(arguments=(anchor.term, inverse))
    return Clause(term, f"{anchor} {OF_IT[relation]}", "<has/have>", reducible=False)


def matched(speaker: Speaker, depth: int, hidden: Hidden) -> Clause:
    """Whether any other object has the same value."""
    attribute, facts = speaker.choose(("color", "color", "shape")), speaker.facts
    shared, word = facts.same(facts.scene(), attribute)._replace(prior=0.5), ATTRIBUTE[attribute]
    if speaker.random() < 0.5:
        rest = f"<its/their> {word} with [another object|some other thing|something else]"
        return Clause(shared, rest, "share<s/>", False, (attribute,))
    alone = facts.hop("others", (shared,), facts.everything & ~shared.value)
    rest = f"a {word} [shared by|found on] [nothing else|no other object]"
    return Clause(alone, rest, "<has/have>", False, (attribute,))


def flanked(speaker: Speaker, depth: int, hidden: Hidden, variables: str = "xy") -> Clause:
    """A count of each object's own neighbours, which may in turn be described by theirs."""
    facts, relation = speaker.facts, speaker.choose(DIRECTIONS)
    bound, number = speaker.choose(
        [("==", 1), ("==", 2), (">=", 2), (">=", 3), (">", 1), ("<", 2), ("<=", 1)]
    )
    concepts = speaker.describer.narrow(facts.scene(), (), least=2)
    inner = flanked(speaker, 0, (), variables[1:]) if depth and variables[1:] else None
    counted = facts.filter(inner.term if inner else facts.scene(), *concepts)
    needed(counted)

    def test(x: Subprogram) -> Subprogram:
        near = facts.relate(x, relation)
        near = combine("intersect", near, counted) if inner else facts.filter(near, *concepts)
        return infix(bound, count(near._replace(unhopped=())), number)

    noun = inflect(noun_phrase(concepts), plural=number > 1)
    rest = f"{BOUND[bound]} {numeral(number)} {noun} {OF_IT[relation]}"
    if inner:
        rest += inflect(f" that <itself has/themselves have> {inner.rest}", plural=number > 1)
    return Clause(facts.where(facts.scene(), variables[0], test), rest, "<has/have>", reducible=False)


def some_concept(speaker: Speaker, hidden: Hidden) -> str:
    """A concept that some object in the scene has."""
    concepts = speaker.choose(speaker.facts.concepts)
    return speaker.choose([concept for concept in concepts if ATTRIBUTE_OF[concept] not in hidden])


def two_concepts(speaker: Speaker, hidden: Hidden) -> tuple[str, str]:
    """Two concepts that do not cover everything between them."""
    first, second = some_concept(speaker, hidden), some_concept(speaker, hidden)
    if first == second or {first, second} == set(VALUES[ATTRIBUTE_OF[first]]):
        raise Unfit("the choice between the concepts is empty")
    return first, second


def _of_concepts(speaker: Speaker, formula: Subprogram | str, words: str, *concepts: str) -> Clause:
    facts = speaker.facts
    term = facts.filter(facts.scene(), formula)._replace(unhopped=(facts.everything,))
    return Clause(term, words, reducible=False, settles=tuple(ATTRIBUTE_OF[concept] for concept in concepts))


def _weighted(*weights: tuple[ClauseRule, int]) -> list[ClauseRule]:
    return [rule for rule, weight in weights for _ in range(weight)]


CLEVR_CLAUSES = _weighted((beside, 22), (alike, 7), (beside_two, 5), (having, 3))
ALL_CLAUSES = CLEVR_CLAUSES + _weighted(
    (lacking, 4), (one_of_two, 3), (between, 4), (unlike, 2), (sized, 2),
    (beside_any, 2), (matched, 2), (flanked, 2), (seen_from, 1),
)  # fmt: skip
