"""A vector for each word of a sentence, from all-MiniLM-L6-v2 (Reimers et al.), a frozen six-layer BERT."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

MODEL, LAYERS, HEADS, WIDTH = "sentence-transformers/all-MiniLM-L6-v2", 6, 12, 384


@cache
def _pretrained():
    description = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes())
    tokenizer = Tokenizer.from_str(json.dumps(description | {"padding": None}))
    # From `tokenizers` 1.0, only a compiled tokenizer encodes.
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return tokenizer, load_file(hf_hub_download(MODEL, "model.safetensors"))


@cache
def encode(*words):
    """`[words, WIDTH]`, of unit length. A word is the mean of its pieces."""
    tokenizer, weights = _pretrained()
    pieces = [tokenizer.encode(word, add_special_tokens=False).ids for word in ("[CLS]", *words, "[SEP]")]
    owns = np.eye(len(pieces), dtype=np.float32).repeat(list(map(len, pieces)), 1)
    vectors = owns[1:-1] @ _bert(weights, [piece for word in pieces for piece in word])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)


def _bert(weights, ids):
    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    places = {"word": ids, "position": slice(len(ids)), "token_type": 0}
    x = norm(
        "embeddings", sum(weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in places.items())
    )
    for layer in (f"encoder.layer.{depth}" for depth in range(LAYERS)):
        queries, keys, values = (
            linear(f"{layer}.attention.self.{name}", x).reshape(len(ids), HEADS, -1).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        attended = softmax(queries @ keys.mT / (WIDTH / HEADS) ** 0.5, -1) @ values
        attended = linear(f"{layer}.attention.output.dense", attended.swapaxes(0, 1).reshape(x.shape))
        x = norm(f"{layer}.attention.output", x + attended)
        hidden = linear(f"{layer}.intermediate.dense", x)
        x = norm(
            f"{layer}.output", x + linear(f"{layer}.output.dense", hidden * (1 + erf(hidden / 2**0.5)) / 2)
        )
    return x
