"""Sentence frames, and the draft that puts phrases into one."""

from symvqa.synthetic.questions.families import Draft
from symvqa.synthetic.questions.grammar.lexicon import HERE
from symvqa.synthetic.questions.grammar.speaker import Speaker
from symvqa.synthetic.questions.terms import Subprogram


def ask(speaker: Speaker, question: Subprogram, frames: str, **phrases: object) -> Draft:
    """`frames` has a sentence on each line, with the phrases as its format fields."""

    def pattern() -> str:
        return speaker.choose(frames.strip().splitlines()).format(here=HERE, **phrases)

    return Draft((question,), pattern)
