"""How far each module attends to its marked spans, as Subramanian et al. (2020) measure it."""

import numpy as np
from programs import module_program

MODULES = {
    "find": ["find-events", "find-one-event", "find-two-events"],
    "filter": ["after-filter-events"],
    "min, max": ["after-min-event", "after-max-event"],
    "find-num": ["find-nums", "ground-two-nums"],
    "find-date": ["ground-two-dates"],
    "relocate": ["relocate"],
}
FLOOR = 1e-6
"""The least attention that a span counts as having, so that one miss is not infinitely bad."""


def cross_entropies(grounding, logits, gold):
    """For each module, minus the log of the attention on each marked span, summed over those spans."""
    found = {}
    for module, names in MODULES.items():
        for name in gold.spans.keys() & names:
            part = "mention" if module in ("find-num", "find-date") else "tokens"
            attended = attention(grounding, module_program(grounding.question, name), logits, part)
            found[module] = -sum(np.log(max(attended[span].sum(), FLOOR)) for span in gold.spans[name])
    return found


def attention(grounding, program, logits, part):
    """A distribution over tokens: each object's probability is spread evenly over a part of it."""
    attended = np.zeros(len(grounding.passage.tokens))
    for at, probability in grounding.run(program, logits).distribution.items():
        tokens = getattr(grounding.objects[at], part)
        attended[tokens] += probability / len(tokens)
    return attended / (attended.sum() or 1)
