"""Users' text as a terminal may be given it."""

from __future__ import annotations

import re

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""With escapes for what would move the cursor, reorder a line or fail to encode. Line breaks stay.

    >>> print(printable("red\x1b[2J"))
    red\x1b[2J
    """
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
