"""The embeddings of texts. Each is computed once, and then kept in the user's cache."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress

import msgspec
import numpy as np
import platformdirs
from jaxtyping import Float
from tqdm import tqdm

from symvqa.datasets.writing import write_bytes
from symvqa.language.errors import InputError
from symvqa.models.photographs.checkpoint import Checkpoint, optional
from symvqa.models.photographs.network import TextEncoder
from symvqa.models.photographs.tokens import load_tokenizer

_TOKENS = 192
"""Tokens in one run of the encoder. More would waste attention on pairs from different texts."""

Ids = tuple[int, ...]


class Texts:
    def __init__(self, checkpoint: Checkpoint) -> None:
        optional("tokenizers")
        self._checkpoint, self._lock = checkpoint, threading.Lock()
        name = hashlib.sha256(checkpoint.identity.encode()).hexdigest()[:16]
        self._path = platformdirs.user_cache_path("symvqa") / "texts" / f"{name}.msgpack"
        self._known = self._stored()

    def __call__(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """Unit vectors."""
        with self._lock:
            if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
                self._known |= zip(new, map(np.ndarray.tobytes, self.encode(new)), strict=True)
                # A cache that cannot be written costs only time. Another process may have added to it.
                with suppress(OSError):
                    write_bytes(self._path, msgspec.msgpack.encode(self._stored() | self._known))
        rows = np.frombuffer(b"".join(self._known[text] for text in texts), np.float32)
        return rows.reshape(len(texts), self._checkpoint.config.text_config.hidden_size)

    def _stored(self) -> dict[str, bytes]:
        try:
            stored = msgspec.msgpack.decode(self._path.read_bytes(), type=dict[str, bytes])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}
        # Damage within a vector leaves the file readable, but not the vector's length 1.
        size = 4 * self._checkpoint.config.text_config.hidden_size
        whole = {text: vector for text, vector in stored.items() if len(vector) == size}
        rows = np.frombuffer(b"".join(whole.values()), np.float32).reshape(-1, size // 4)
        with np.errstate(all="ignore"):
            sound = np.abs(np.einsum("tw,tw->t", rows, rows) - 1) < 1e-4
        return dict(compress(whole.items(), sound))

    def tokens(self, text: str) -> Ids:
        """CLIP's ids, between those of the start and the end."""
        tower = self._checkpoint.config.text_config
        ids, most = self._tokenizer(text), tower.max_position_embeddings - 2
        if len(ids) > most:
            raise InputError(
                f"`{text[:200]}` has {len(ids)} tokens, and the detector reads at most {most}; "
                "use a shorter name, or split it into several"
            )
        return tower.vocab_size - 2, *ids, tower.vocab_size - 1

    def encode(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """With no cache. A token sees only earlier ones, so texts share beginnings and need no padding."""
        wholes, found = [self.tokens(text) for text in texts], dict[Ids, np.ndarray]()
        for nodes in tqdm(list(_forests(wholes)), "embedding words", leave=False, delay=2, disable=None):
            ids, places = np.zeros((2, _TOKENS), int)
            seen = np.eye(_TOKENS, dtype=bool)
            for prefix, at in nodes.items():
                ids[at], places[at] = prefix[-1], len(prefix) - 1
                seen[at] |= seen[nodes.get(prefix[:-1], at)]
            found.update(zip(nodes, self._encoder(ids, places, ~seen), strict=False))
        return np.array([found[whole] for whole in wholes])

    @cached_property
    def _encoder(self) -> TextEncoder:
        return TextEncoder(self._checkpoint.take, self._checkpoint.config)

    @cached_property
    def _tokenizer(self) -> Callable[[str], list[int]]:
        return load_tokenizer(self._checkpoint.folder)


def _forests(texts: list[Ids]) -> Iterator[dict[Ids, int]]:
    """Groups of texts that fit one run. Each numbers its texts' distinct beginnings, parents first."""
    nodes: dict[Ids, int] = {}
    for ids in sorted(set(texts)):
        if len(nodes) + len(ids) > _TOKENS:
            yield nodes
            nodes = {}
        for end in range(len(ids)):
            nodes.setdefault(ids[: end + 1], len(nodes))
    yield nodes
