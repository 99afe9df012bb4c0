"""The question generator."""

from collections.abc import Mapping
from random import Random
from typing import Any

from symvqa.synthetic.questions.options import QuestionOptions


class QuestionGenerator:
    """Asks questions of one scene after another."""

    def __init__(self, options: QuestionOptions, seed: int = 0) -> None:
        self.options, self._rng = options, Random(f"questions {seed}")

    def __call__(self, scene: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Question records for a scene in CLEVR's format."""
        return [self._count(scene["objects"]) for _ in range(self.options.per_scene)]

    def _count(self, objects: list[dict[str, Any]]) -> dict[str, Any]:
        shape = self._rng.choice(["cube", "sphere", "cylinder"])
        record: dict[str, Any] = {
            "question": f"Count the {shape}s.",
            "answer": str(sum(each["shape"] == shape for each in objects)),
            "question_family_index": 0,
        }
        if self.options.language == "full" and self._rng.random() < 0.5:
            return record | {"program_text": f"count(select({shape}))"}
        steps = [("scene", [], []), ("filter_shape", [0], [shape]), ("count", [1], [])]
        return record | {"program": [{"function": f, "inputs": i, "value_inputs": v} for f, i, v in steps]}
