"""The log-probabilities of all outcomes of all facts, end to end in one table.

The table is made of blocks, each added when grounding first reads it.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from symvqa.language.limits import TIE
from symvqa.scenes.numbers import IMPOSSIBLE, log_bernoulli, log_categorical, namespace
from symvqa.scenes.scenes import Scenes

FALSE, TRUE = 0b01, 0b10
"""The two outcomes of a yes-or-no fact, as bit sets of its entries."""

DIGIT_VALUES = range(-9, 10)
"""The digits of a negative number are negative."""


class Key(NamedTuple):
    """What a block is about. Its shape ends in the outcomes of one fact.

    | kind | shape | `number` |
    |---|---|---|
    | existence | objects, 2 | |
    | attribute | objects, values if it is exclusive, and otherwise objects, values, 2 | its index |
    | relation | objects, objects, 2 | its index |
    | closer | anchors, objects, rivals, 2: that the rival is closer to the anchor | |
    | uniform | `number` equally likely outcomes | |
    | weights | steps, 2: that a step applies to an object | tells sets of weights apart |
    | members | objects, 2: that an object is in the true answer | |
    | digits | places, `DIGIT_VALUES`: the true answer's, from the last | |
    | halves | objects, axes, 2: that an object lies past the middle of the picture | |
    """

    kind: Literal[
        "existence", "attribute", "relation", "closer", "uniform", "weights", "members", "digits", "halves"
    ]
    number: int = 0


def log_chances(key: Key, scenes: Scenes, given: Any = None) -> Any:
    """A block for each of a flat batch of scenes, in NumPy or JAX. What no scene says is `given`."""
    xp, count = namespace(scenes.existence, scenes.concepts, scenes.relations), len(scenes)
    match key.kind:
        case "existence":
            return log_bernoulli(scenes.existence, scenes.logits)
        case "attribute":
            attribute = scenes.domain.attributes[key.number]
            read = log_categorical if attribute.exclusive else log_bernoulli
            return read(scenes.concepts[..., attribute.columns], scenes.logits)
        case "relation":
            if scenes.relation_slots is None:
                return log_bernoulli(scenes.relations[:, key.number], scenes.logits)
            edges = scenes.relations[xp.arange(count), scenes.relation_slots[:, key.number]]
            return log_bernoulli(edges, scenes.logits)
        case "closer":
            distances = ((scenes.positions[:, :, None] - scenes.positions[:, None]) ** 2).sum(-1)
            closer = distances[:, :, None, :] * (1 + TIE) < distances[..., None]
            # Positions that are not known leave it open.
            return log_bernoulli(xp.where(xp.isnan(distances[..., None]), 0.5, closer), False)
        case "halves":
            places: Any = (
                xp.full((count, scenes.objects, 2), xp.nan) if scenes.places is None else scenes.places
            )
            xp = namespace(places)
            return log_bernoulli(xp.where(xp.isnan(places), 0.5, places >= 0.5), False)
        case "digits":
            return log_categorical(given, False)
        case "uniform":
            return xp.zeros((count, key.number), xp.float32)
    return log_bernoulli(given, False)


class Block:
    """Attributes:
    offset: where it starts in the table.
    logs: its entries for the first scene.
    possible: in the block's own shape, the outcomes that can occur in any of the scenes.
    """

    def __init__(self, offset: int, logs: np.ndarray) -> None:
        self.offset, self.logs = offset, logs[0].ravel().astype(float)
        self.possible: Any = (logs > IMPOSSIBLE / 2).any(0)

    def prune(self, mass: float) -> float:
        """Rules out the least likely outcomes, up to some probability in all, and gives how much that was."""
        chances = np.exp(self.logs)
        rare = np.flatnonzero(self.possible.ravel() & (chances <= mass))
        rare = rare[chances[rare].argsort(kind="stable")]
        rare = rare[chances[rare].cumsum() <= mass]
        self.possible.flat[rare] = False
        return float(chances[rare].sum())

    @cached_property
    def supports(self) -> list[int]:
        """For each fact, its possible outcomes as a bit set."""
        rows = self.possible.reshape(-1, self.possible.shape[-1])
        return [int.from_bytes(row, "little") for row in np.packbits(rows, 1, "little")]


class FactTable:
    """For some scenes that are grounded as one: an outcome is constant if it is in all of them.

    Args:
        negligible: for a single scene, how much probability to prune from each block of its facts.

    Attributes:
        scenes: a flat batch in NumPy arrays.
        offsets: where each block starts. Tables that share this have the same layout.
        pruned: a bound on the probability of the worlds that the blocks so far leave out.
    """

    def __init__(
        self, scenes: Scenes, offsets: dict[Key, range] | None = None, *, negligible: float = 0
    ) -> None:
        self.scenes, self.offsets = scenes, {} if offsets is None else offsets
        self._negligible, self.pruned = negligible, 0.0
        self._blocks: dict[Key, Block] = {}
        self._weights: dict[bytes, int] = {}
        self._logs = np.zeros(0)

    def block(self, key: Key, given: np.ndarray | None = None) -> Block:
        if key not in self._blocks:
            logs = log_chances(key, self.scenes, given)
            end = next(reversed(self.offsets.values()), range(0)).stop
            self._blocks[key] = Block(
                self.offsets.setdefault(key, range(end, end + logs[0].size)).start, logs
            )
            # A weight is drawn anew for each object, so its block understates what pruning would leave out.
            if self._negligible and key.kind != "weights":
                self.pruned += self._blocks[key].prune(self._negligible)
        return self._blocks[key]

    def weights(self, weights: np.ndarray) -> Block:
        return self.block(
            Key("weights", self._weights.setdefault(weights.tobytes(), len(self._weights))), weights[None]
        )

    @cached_property
    def positions(self) -> np.ndarray | None:
        """The objects' positions, if they are known and the same in every scene."""
        positions = np.asarray(self.scenes.positions, float)
        return positions[0] if (positions == positions[0]).all() else None

    def in_blocks(self, entries: np.ndarray) -> dict[Key, np.ndarray]:
        return {
            key: entries[block.offset : block.offset + block.logs.size].reshape(block.possible.shape)
            for key, block in self._blocks.items()
        }

    def logs(self) -> np.ndarray:
        """The whole table of the first scene."""
        if len(self._logs) < next(reversed(self.offsets.values())).stop:
            self._logs = np.concatenate([self._blocks[key].logs for key in self.offsets])
        return self._logs
