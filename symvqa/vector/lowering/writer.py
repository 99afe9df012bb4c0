"""Instructions to the rounds and slots that they run in."""

from __future__ import annotations

import itertools
from typing import Any

from symvqa.language import limits
from symvqa.language.errors import ProgramError
from symvqa.vector.instructions import (
    FACT_OPERANDS,
    FALSE,
    KINDS,
    MOST_SLOTS,
    NEGATED,
    REGISTER,
    REGISTER_OPERANDS,
    TRUE,
    WEIGHED,
    Instruction,
    Kind,
    Readout,
    Unit,
    bits,
)

FIRST_PLACEHOLDER = 1 << 22
"""In a template, the facts that stand for a program's descriptions are numbered from here."""


class Writer:
    """Writes one unit's instructions, each distinct one once."""

    def __init__(self) -> None:
        self.unit, self._general = Unit(), False
        self._written: dict[tuple[Kind, tuple[int, ...]], int] = {}
        self._taken: dict[tuple[Kind, int], int] = {}
        self._masks: dict[tuple[int, int], int] = {}

    def finish(self, reading: Readout, **fields: int) -> None:
        """Say where the answer is. A last comparison is left to `ANSWER`, which saves it a register."""
        unit, x = self.unit, fields.get("x", TRUE)
        last = unit.instructions[-1] if unit.instructions else None
        if (
            last
            and last.kind in (Kind.EQUAL, Kind.RANGE)
            and last.operand == x & ~NEGATED
            and reading is Readout.BOOL
        ):
            fields = dict(zip(last.kind.fields, unit.instructions.pop().words, strict=True))
            reading, fields["negated"] = Readout[last.kind.name], x & NEGATED
        unit.answer = tuple((fields | {"reading": reading}).get(name, 0) for name in Kind.ANSWER.fields)
        unit.rounds = max((instruction.round + 1 for instruction in unit.instructions), default=0)
        unit.kinds = bits(*(instruction.kind for instruction in unit.instructions))
        if self._general or reading < Readout.NUMBER:
            unit.kinds |= Kind.TERM.bit

    def held(self, operand: int) -> int:
        """The same row in a register. Certainty is in register 0 as well."""
        return operand if operand & REGISTER or operand in (TRUE, FALSE) else self.write(Kind.TERM, [operand])

    def _window(self, row: int, size: int, mask: int) -> dict[str, int]:
        if mask != -1 and (row, mask) not in self._masks:
            self._masks[row, mask] = len(self.unit.masks)
            self.unit.masks.append(mask)
        self.unit.values = max(self.unit.values, size)
        return {"row": row, "size": size, "mask": self._masks.get((row, mask), 0)}

    def write(self, kind: Kind, operands: list[int], **fields: Any) -> int:
        return self.place(kind, fields | {"members": self.fitted(operands)})

    def fitted(self, operands: list[int]) -> list[int]:
        """The words of a conjunction. What it has no room for goes into a register first."""
        facts = sorted(operand for operand in operands if not operand & REGISTER and operand != TRUE)
        registers = sorted(operand for operand in operands if operand & REGISTER)
        placeholders = [
            operand for operand in facts if FIRST_PLACEHOLDER <= operand >> 2 < 2 * FIRST_PLACEHOLDER
        ]
        if placeholders and len(facts) > len(placeholders) + 1:
            # Placeholders need the room, since each may be several facts.
            facts, registers = placeholders, [*registers, self.write(Kind.TERM, facts[: -len(placeholders)])]
        while len(facts) > FACT_OPERANDS or len(registers) > REGISTER_OPERANDS:
            spilled = self.write(Kind.TERM, facts[:FACT_OPERANDS] + registers[:REGISTER_OPERANDS])
            facts, registers = facts[FACT_OPERANDS:], [*registers[REGISTER_OPERANDS:], spilled]
        return (
            facts
            + [TRUE] * (FACT_OPERANDS - len(facts))
            + registers
            + [TRUE] * (REGISTER_OPERANDS - len(registers))
        )

    def place(self, kind: Kind, fields: dict[str, Any]) -> int:
        """Gives a new instruction the first free slot that comes after those whose registers it reads."""
        listed: list[int] = []
        for name in kind.fields:
            listed += given if isinstance(given := fields.get(name, 0), list) else [given]
        self._general |= kind in (Kind.VALUE, Kind.TALLY) and bool(fields.get("onto") or fields.get("mask"))
        if (key := (kind, tuple(listed))) not in self._written:
            unit, round = self.unit, 0
            if len(unit.instructions) >= limits.INSTRUCTIONS:
                raise ProgramError(f"the program needs more than {limits.INSTRUCTIONS:,} instructions")
            for word in itertools.compress(listed, kind.operands):
                if word & REGISTER:
                    earlier, source = divmod(((word & (1 << WEIGHED) - 1) // 4 - 1) // MOST_SLOTS, len(KINDS))
                    round = max(round, earlier + (source > kind.number))
                    self._general |= bool(word & NEGATED)
            while (slot := self._taken.get((kind, round), 0)) == kind.slots:
                round += 1
            self._taken[kind, round] = slot + 1
            unit.instructions.append(Instruction(kind, round, slot, key[1]))
            self._written[key] = unit.instructions[-1].operand
        return self._written[key]
