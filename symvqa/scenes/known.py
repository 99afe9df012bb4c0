"""What a scene knows and a program needs, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from symvqa.language.domain import Domain
from symvqa.scenes.numbers import namespace

if TYPE_CHECKING:
    from jaxtyping import Bool


class Known(NamedTuple):
    """Which of a domain's attributes and stored relations are known or needed, and whether positions are."""

    attributes: Bool[Any, "*batch attributes"]
    relations: Bool[Any, "*batch relations"]
    positions: Bool[Any, "*batch"]

    @staticmethod
    def of(slots: Bool[Any, "*batch slots"], domain: Domain) -> Known:
        """The parts of an array by `named_slot`. Those of a NumPy array are views."""
        count = len(domain.attributes)
        return Known(slots[..., :count], slots[..., count:-1], slots[..., -1])

    def slots(self, batch: tuple[int, ...], domain: Domain) -> Bool[Any, "*batch slots"]:
        """As one array by `named_slot`. Each part broadcasts."""
        xp, sizes = (
            namespace(*(part for part in self if not isinstance(part, bool | list))),
            (len(domain.attributes), len(domain.relations), 1),
        )
        parts = self.attributes, self.relations, xp.asarray(self.positions)[..., None]
        return xp.concatenate(
            [
                xp.broadcast_to(xp.asarray(part, bool), (*batch, size))
                for part, size in zip(parts, sizes, strict=True)
            ],
            -1,
        )


EVERYTHING = Known(True, True, True)
