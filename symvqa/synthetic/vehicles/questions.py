"""Super-CLEVR-3D's kinds of question, with programs in its functions and wording of our own."""

from collections.abc import Callable, Mapping
from itertools import count
from random import Random
from typing import Any

from symvqa.datasets.superclevr.occlusion import WHOLE
from symvqa.datasets.superclevr.poses import RELATIONS, gap_kinds
from symvqa.language.domain import Attribute
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.synthetic.questions import QuestionOptions
from symvqa.synthetic.questions.terms import Unfit

Entity = dict[str, Any]

# `the` singles out an object and `part` a part. `query` and `partquery` ask for an attribute that is unsaid.
FAMILIES = (
    ("pose", "the query_pose", "Which way does the {0} face?"),
    ("pose", "filter_pose the query", "What {asked} is the {1} that faces {0}?"),
    ("pose", "the same_pose the query", "What {asked} is the {1} that faces the same way as the {0}?"),
    ("pose", "the vertical_pose the query", "What {asked} is the {1} that stands crosswise to the {0}?"),
    ("pose", "the opposite_pose the query", "What {asked} is the {1} that faces the other way from the {0}?"),
    ("parts", "the object2part part partquery", "What {asked} is the painted {1} of the {0}?"),
    ("parts", "the object2part part partquery_partname", "Name the {1} of the {0}."),
    ("parts", "object2part part part2object the query", "What {asked} is the {1} with the painted {0}?"),
    (
        "parts",
        "object2part part part2object object2part part partquery",
        "Find the vehicle with the painted {0}. What {asked} is its painted {1}?",
    ),
    ("occlusion", "filter_occludee the query", "What {asked} is the {0} that is partly hidden?"),
    ("occlusion", "the relate_occluding the query", "What {asked} is the {1} that the {0} hides?"),
    ("occlusion", "the relate_occluded the query", "What {asked} is the {1} that hides the {0}?"),
    ("part occlusion", "the object2part_all part partquery_occlusion", "Is the {1} of the {0} hidden?"),
    (
        "part occlusion",
        "the object2part_all partfilter_occludee part partquery_partname",
        "Which {1} of the {0} is hidden?",
    ),
    (
        "part occlusion",
        "object2part_all partfilter_occludee part part2object the query",
        "What {asked} is the {1} whose {0} is hidden?",
    ),
    (
        "part occlusion",
        "filter_occludee the object2part part partquery",
        "What {asked} is the painted {1} of the partly hidden {0}?",
    ),
)
"""Each one's kind, steps and text. The text's numbers stand for the descriptions, in order."""

_ATTEMPTS = 20
_POSED = dict(zip(("same_pose", "vertical_pose", "opposite_pose"), range(len(RELATIONS)), strict=True))
_STEPS: dict[str, Callable[[Entity, Entity], bool]] = {
    "object2part": lambda given, other: other.get("owner") is given and "color" in other,
    "object2part_all": lambda given, other: other.get("owner") is given,
    "part2object": lambda given, other: given["owner"] is other,
    "filter_occludee": lambda given, other: given is other and given["occluder"] is not None,
    "partfilter_occludee": lambda given, other: given is other and given["occluder"] is not None,
    "relate_occluded": lambda given, other: given["occluder"] == other.get("index", -1),
    "relate_occluding": lambda given, other: "index" in other and other["occluder"] == given["index"],
}
"""Whether an entity is in a function's result on account of one that is given."""


class VehicleQuestions:
    """Asks the families in turn, and passes over one that does not fit the scene."""

    def __init__(self, options: QuestionOptions, seed: int = 0) -> None:
        if options != QuestionOptions(per_scene=options.per_scene):
            raise InputError("vehicles have their own questions; of the question options, keep per_scene")
        self.options, self._rng, self._turns = options, Random(f"vehicle questions {seed}"), count()

    def __call__(self, scene: Mapping[str, Any]) -> list[dict[str, Any]]:
        entities, asked = _entities(scene), dict[str, dict[str, Any]]()
        for _ in range(len(FAMILIES) * self.options.per_scene):
            if len(asked) == self.options.per_scene:
                break
            family, wanted = next(self._turns) % len(FAMILIES), self._rng.random() < 0.5
            for _ in range(_ATTEMPTS):
                try:
                    record = _Walk(entities, self._rng).question(family)
                except Unfit:
                    continue
                if record["answer"] is not (not wanted) and record["question"] not in asked:
                    asked[record["question"]] = record
                    break
        return list(asked.values())


def _entities(scene: Mapping[str, Any]) -> list[Entity]:
    """The objects, and then the parts that the scene lists."""
    objects, parts = [], []
    for index, item in enumerate(scene["objects"]):
        entries = scene["occlusion"][str(index)].items()
        occluders = {name: int(entry[3]) for name, entry in entries if entry[0]}
        objects.append(owner := item | {"index": index, "occluder": occluders.pop(WHOLE, None)})
        for name in item["parts"] | occluders:
            paint = item["parts"].get(name, {})
            parts.append(paint | {"partname": name, "owner": owner, "occluder": occluders.get(name)})
    return objects + parts


def _spoken(attribute: str, value: str) -> str:
    """An id as answers spell it."""
    domain = load_domain("superclevr")
    found = domain.find(Attribute, attribute)
    return found.outcomes[domain.outcome(found, value)]


class _Walk:
    """One attempt at a question, which runs its program as it writes it."""

    def __init__(self, entities: list[Entity], rng: Random) -> None:
        self.entities, self.rng = entities, rng
        self.objects = self.found = [entity for entity in entities if "index" in entity]
        self.nodes: list[dict[str, Any]] = [{"type": "scene", "inputs": [], "value_inputs": []}]
        self.phrases: list[str] = []
        self.said: list[tuple[Entity, str]] = []

    def question(self, family: int) -> dict[str, Any]:
        kind, steps, text = FAMILIES[family]
        *steps_before, last = steps.split()
        choices = {"query": ("color", "material", "size", "shape"), "partquery": ("color", "material")}
        asked = self.rng.choice(choices[last]) if last in choices else last.split("_")[1]
        for step in steps_before:
            self._step(step)
        self._add(f"{last}_{asked}" if last in choices else last)
        (entity,) = self.found
        if any(entity is other and asked == said for other, said in self.said) or entity.get(asked) == "None":
            raise Unfit
        return {
            "question": text.format(*self.phrases, asked=asked),
            "answer": bool(entity["occluder"] is not None)
            if asked == "occlusion"
            else _spoken(asked, entity[asked]),
            "question_family_index": family,
            "kind": kind,
            "program": self.nodes,
        }

    def _add(self, function: str, *values: str) -> None:
        self.nodes.append({"type": function, "inputs": [len(self.nodes) - 1], "value_inputs": list(values)})

    def _step(self, step: str) -> None:
        if not self.found:
            raise Unfit
        one = self.rng.choice(self.found)
        if step in ("the", "part"):
            return self._describe(one)
        if step in _STEPS:
            self.found = [e for e in self.entities if any(_STEPS[step](given, e) for given in self.found)]
            return self._add(step)
        if one["pose"] == "None":
            raise Unfit
        if step == "filter_pose":
            self.found = [other for other in self.found if other["pose"] == one["pose"]]
            self.phrases.append(_spoken("pose", one["pose"]))
            return self._add(step, one["pose"])
        holds = gap_kinds([other["pose_degree"] for other in self.objects])[_POSED[step], one["index"]]
        self.found = [other for other in self.objects if holds[other["index"]] and other is not one]
        return self._add(step)

    def _describe(self, entity: Entity) -> None:
        """Filters that leave only the entity. After a hop they must not single out an object without it."""
        is_part, hopped = "owner" in entity, len(self.nodes) > 1
        noun = "partname" if is_part else "shape"
        offered = ("color", "material", noun) if is_part else ("size", "color", "material", noun)
        said = {name: entity[name] for name in offered if name in entity and self.rng.random() < 0.4}

        def fitting(entities: list[Entity]) -> int:
            # As in the data set's engine, a filter matches within an id.
            return sum(all(value in e.get(name, "") for name, value in said.items()) for e in entities)

        if fitting(self.found) > 1 or (hopped and not is_part and fitting(self.objects) == 1):
            raise Unfit
        # Two ids can have one spoken name, and the text has to mean what the program does.
        if noun in said and is_part and len({e[noun] for e in self.found if _alike(e, entity)}) > 1:
            raise Unfit
        for name, value in said.items():
            self._add(f"{'part' * is_part}filter_{name}", value)
        self._add("unique")
        words = [_spoken(name, value) for name, value in said.items()]
        self.phrases.append(" ".join(words if noun in said else [*words, "part" if is_part else "vehicle"]))
        self.found, self.said = [entity], self.said + [(entity, name) for name in said]


def _alike(part: Entity, other: Entity) -> bool:
    return _spoken("name", part["partname"]) == _spoken("name", other["partname"])
