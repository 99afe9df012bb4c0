"""CLIP's tokenizer, described in the `tokenizer.json` format, which every release of `tokenizers` reads."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import msgspec

from symvqa.language.errors import InputError
from symvqa.models.photographs.checkpoint import AGAIN, MERGES, VOCABULARY, optional

_PIECES = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
_STEPS = {
    "version": "1.0",
    "added_tokens": [],
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Lowercase"}]},
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {"type": "Split", "pattern": {"Regex": _PIECES}, "behavior": "Removed", "invert": True},
            {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False},
        ],
    },
}


def load_tokenizer(folder: Path) -> Callable[[str], list[int]]:
    """From a text to its ids, without those of the start and the end."""
    library = optional("tokenizers")
    try:
        vocabulary = msgspec.json.decode((folder / VOCABULARY).read_bytes(), type=dict[str, int])
        lines = (folder / MERGES).read_text("utf-8").splitlines()
        merges = [line for line in lines if not line.startswith("#version")]
        model = {"type": "BPE", "vocab": vocabulary, "merges": merges, "end_of_word_suffix": "</w>"}
        tokenizer = library.Tokenizer.from_str(msgspec.json.encode(_STEPS | {"model": model}).decode())
        # From 1.0, only a compiled tokenizer encodes. `transformers` needs an earlier release.
        encoder = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except OSError:
        raise
    except Exception as error:  # Before 1.0, the library raises nothing narrower.
        raise InputError(f"{folder}: {VOCABULARY} or {MERGES} is damaged ({error})\n{AGAIN}") from None
    return lambda text: encoder.encode(text).ids
