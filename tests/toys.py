"""A small domain with every feature, and random programs and scenes over it."""

import numpy as np
from hypothesis import strategies as st

import symvqa

TOYS = symvqa.load_domain(
    {
        "name": "toys",
        "attributes": {
            "color": {"values": ["red", "orange", "blue", "green"], "hypernyms": {"warm": ["red", "orange"]}},
            "size": {"values": ["small", "medium", "large"], "order": {"less": "smaller", "more": "larger"}},
            "pattern": {"values": ["striped", "dotted"], "optional": True},
            "state": {"values": ["wet", "old"], "exclusive": False},
        },
        "relations": {"left": {"converse": "right"}, "front": {}, "on": {"converse": "holding"}},
        "sorts": {"object": {}, "part": {"owner": "on"}},
    }
)
GAMES = symvqa.load_domain(
    {
        **TOYS.tables,
        "attributes": TOYS.tables["attributes"]
        | {
            "pips": {"values": [-1, 0, 2, 5], "hypernyms": {"even": [0, 2]}},
            "rank": {"values": [1, 30, "joker"]},
            "price": {"numeric": True, "optional": True},
        },
        "relations": TOYS.tables["relations"] | {"touching": {"symmetric": True}},
    }
)
"""The same with numbers and a symmetric relation, for what only the exact engine runs."""
VALUES = {attribute.name: attribute.values for attribute in TOYS.attributes[:-1]}
CONCEPTS = [*(value for values in VALUES.values() for value in values), "warm", "part", "object"]
RELATIONS = ["left", "right", "front", "on", "inverse(front)", "larger", "smaller"]

# Capitals are parts to be drawn. The first rule of each type is the simplest.
CORE = {
    "S": [
        "select(C)", "scene", "select(C, C)", "filter(S, C)", "union(S, S)",
        "intersect(S, S)", "difference(S, S)",
        "relate(O, R)", "relate(S, R)", "same(O, A)", "same(S, A)", "filter(O, C)", "union(O, S)",
    ],
    "O": ["unique(S)", "pick(S)"],
    "N": ["count(S)", "1", "2", "(N + N)", "(N - N)"],
    "B": [
        "exist(S)", "all(S, C)", "verify(O, C)", "related(O, R, O)", "(N == N)", "(N < N)",
        "(N >= N)", "(N != N)",
        "(B and B)", "(B or B)", "(not B)", "(B == B)", "(O == O)", "(query(O, color) == query(O, color))",
        "(query(O, pattern) != query(O, pattern))", "(query(O, color) == warm)", "(query(O, state) == wet)",
        "(query(O, pattern) == (not dotted))",
    ],
    "V": ["query(O, A)"],
}  # fmt: skip
EXTENDED = {
    "S": ["where(S, X => B)"] * 3,
    "O": ["most(S, R)", "nearest(S, O)"],
    "N": ["distinct(S, A)"],
    "B": [
        "repeated(S, A)",
        "(commonest(S, color) == query(O, color))",
        "(which(a: B, b: B) == b)",
        "(choose(O, red, blue) == query(O, color))",
    ],
    "V": ["commonest(S, A)", "rarest(S, A)", "which(a: B, b: B, c: B)", "choose(O, wet, warm, not small)"],
}
# Q is an attribute that has numbers, and H a region.
EXACT_ONLY = {
    "S": ["reach(S, R)", "reach(O, touching)", "relate(S, touching)", "filter(S, H)", "if(B, S, S)",
          "given(S, B)", "same(O, pips)", "select(2 or even)", "select(H)", "select(H)"],
    "O": ["object(0)", "object(1)", "object(N)", "farthest(S, O)", "nth(S, 2, R)", "nth(S, count(S), R)",
          "if(B, O, O)", "given(O, B)"],
    "N": ["query(O, pips)", "query(O, price)", "(query(O, rank) + 1)", "2.5", "(N * N)", "(N / N)", "(N % N)",
          "(100 * N + 10 * N + N)", "sum(S, Q)", "mean(S, Q)", "min(S, Q)", "max(S, Q)", "commonest(S, pips)",
          "(0 - rarest(S, rank))", "if(B, N, N)", "if(B, N, N + N)", "given(N, B)"],
    "B": ["all(S, X => B)", "any(S, X => B)", "any(S, C)", "implies(B, B)", "if(B, B, B)", "given(B, B)",
          "verify(O, H)", "(query(O, pips) == even)", "(query(O, rank) < N)", "related(O, touching, O)"],
    "V": ["if(B, query(O, color), commonest(S, color))", "given(V, B)", "query(O, rank)"],
}  # fmt: skip


def random_program(choose, extended=True, depth=4, exact_only=False):
    """Well-typed text, where `choose` picks from a list. Parts are often reused, to correlate them."""
    made = {}

    def draw(symbol, depth, variables):
        if symbol in "AR":
            return choose(list(VALUES) if symbol == "A" else RELATIONS)
        if symbol in "QH":
            return choose(
                ["pips", "rank", "price"]
                if symbol == "Q"
                else ["left", "right_half", "(top or red)", "bottom"]
            )
        if symbol == "C":
            form = choose(["c"] * 4 + ["(not c)", "(c or c)", "(c and not c)"])
            return "".join(choose(CONCEPTS) if letter == "c" else letter for letter in form)
        known = [*made.get((symbol, variables), []), *(variables * 3 if symbol == "O" else ())]
        if known and choose([False, True, symbol == "O"]):
            return choose(known)
        rules = CORE[symbol] + (EXTENDED[symbol] if extended and len(variables) < 2 else [])
        if exact_only:
            more = [rule for rule in EXACT_ONLY[symbol] if "X" not in rule or len(variables) < 2]
            rules = [more[0], *rules, *more, *more] if symbol in "ON" else rules + more
        rule = choose(rules if depth > 0 else rules[:2])
        parts = []
        for letter in rule:
            if letter == "X":
                variables = (*variables, "xy"[len(variables)])
                parts.append(variables[-1])
            else:
                parts.append(draw(letter, depth - 1, variables) if letter.isupper() else letter)
        text = "".join(parts)
        made.setdefault((symbol, variables[: len(variables) - ("X" in rule)]), []).append(text)
        return text

    return draw(choose(list("SONNNBBV" if exact_only else "SONBBV")), depth, ())


@st.composite
def programs(draw, extended=True, depth=4):
    return symvqa.parse(random_program(lambda options: draw(st.sampled_from(options)), extended, depth), TOYS)


def random_arrays(seed, count, objects, sharpness=None, domain=TOYS):
    """The arguments of `Scenes.from_probabilities`: crisp ones, or soft with logits of this size."""
    rng = np.random.default_rng(seed)

    def bernoulli(rate, *shape):
        if sharpness is None:
            return (rng.random(shape) < rate).astype(np.float32)
        return 1 / (1 + np.exp(-np.log(rate / (1 - rate)) - sharpness * rng.normal(size=shape)))

    attributes = {}
    for attribute in domain.attributes:
        shape = (count, objects, len(attribute.outcomes))
        logits = rng.normal(size=shape) + (attribute is domain.sort) * np.eye(shape[-1])[0]
        weights = logits == logits.max(-1, keepdims=True) if sharpness is None else np.exp(sharpness * logits)
        normalised = weights / weights.sum(-1, keepdims=True)
        attributes[attribute.name] = normalised if attribute.exclusive else bernoulli(0.4, *shape)
    arrays = {
        "attributes": attributes,
        "relations": {
            relation.name: bernoulli(0.45, count, objects, objects) for relation in domain.relations
        },
        "existence": bernoulli(0.8, count, objects),
        "positions": rng.integers(0, 4, (count, objects, 2)),
        "mask": np.arange(objects) < rng.integers(0, 2 * objects, (count, 1)),
    }
    if domain is GAMES:
        attributes["price"] = rng.choice([0.1, 0.2, 0.3, -4, 0, 1234567.89, np.nan], (count, objects))
        arrays["relations"]["touching"] = np.triu(arrays["relations"]["touching"])
        arrays["boxes"] = np.tile(rng.integers(1, 9, (count, objects, 2)), 2) + np.array([-1, -1, 1, 1])
        arrays["picture"] = np.full((count, 2), 10)
    return arrays


def random_scenes(seed, count, objects, sharpness=None):
    return symvqa.Scenes.from_probabilities(**random_arrays(seed, count, objects, sharpness), domain=TOYS)
