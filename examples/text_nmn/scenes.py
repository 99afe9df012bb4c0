"""A passage as a scene. Its uncertain facts are whether each of a question's phrases holds of each object."""

from typing import NamedTuple

import numpy as np
from programs import DOMAIN, MEASUREMENTS, phrases, program

import symvqa


class Fact(NamedTuple):
    """That phrase `a` or `b` describes an event, which is also the target, or that a name has its `role`."""

    phrase: str
    event: int
    target: int


class Grounding:
    """A question's facts in a row, and the way from a logit for each to a scene and back."""

    def __init__(self, question):
        self.question, self.passage = question, question.passage
        self.phrases, self.program = phrases(question), program(question)
        events = self.passage.events
        self.objects = self.passage.objects if "role" in self.phrases else events
        self.facts = [
            Fact(name, at, at) for name in "ab" if name in self.phrases for at in range(len(events))
        ]
        self.facts += [
            Fact("role", at, target)
            for at, event in enumerate(events)
            for target, name in enumerate(self.objects[len(events) :], len(events))
            if name.sentence == event.sentence
        ]
        # The facts' places in one table, whose columns are `a`, `b`, and then `role` for each target.
        columns = [{"a": 0, "b": 1, "role": 2 + fact.target}[fact.phrase] for fact in self.facts]
        self._places = [fact.event for fact in self.facts], columns
        self._known = {
            name: np.array([getattr(span, name) for span in self.objects]) for name in MEASUREMENTS
        }
        self._known["mention"] = ~np.isnan(np.stack([self._known["number"], self._known["year"]], 1))
        # Ranks break ties, so that two touchdowns of one length still have a longest.
        ranks = self._known["number"].argsort(stable=True).argsort()
        self._greater = ranks > ranks[:, None]

    def scene(self, logits):
        table = np.full((len(self.objects), 2 + len(self.objects)), -np.inf)
        table[self._places] = logits
        attributes = {"phrase": table[:, :2], **self._known}
        relations = {"role": table[:, 2:], "greater": self._greater}
        return symvqa.Scenes.from_logits(attributes, relations, domain=DOMAIN)

    def probabilities(self, scene):
        return np.hstack([scene.facts("phrase"), scene.facts("role")])[self._places]

    def run(self, program, logits):
        # Like Text-NMN it always answers, however unlikely it is that the program's presuppositions hold.
        return symvqa.run(program, self.scene(logits), min_validity=0)

    def answer(self, logits):
        """In words, or empty if the passage has nothing of the kind."""
        outcome = self.run(self.program, logits).answer
        if outcome is None:
            return ""
        if "role" in self.phrases:
            return self.passage.in_full(self.objects[outcome])
        return " ".join(self.phrases.get(outcome, [outcome]))
