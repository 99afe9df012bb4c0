import json

import numpy as np
import pytest
import safetensors.numpy

from symvqa.datasets.files import typed
from symvqa.models.photographs.network import Config, ImageEncoder, TextEncoder

TOWER = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a small OWL-ViT with random weights, which spells words letter by letter."""
    folder, random, arrays = tmp_path_factory.mktemp("owlvit"), np.random.default_rng(0), {}
    letters = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "do", "<|startoftext|>", "<|endoftext|>"]
    config = {
        "model_type": "owlvit",
        "vision_config": TOWER | {"image_size": 64, "patch_size": 8},
        "text_config": TOWER | {"vocab_size": len(tokens), "max_position_embeddings": 48},
    }

    def take(name, shape):
        arrays[name] = random.normal("norm" in name and "weight" in name, 0.3, shape).astype(np.float32)
        return arrays[name]

    for encoder in (ImageEncoder, TextEncoder):
        encoder(take, typed(config, Config))
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.json").write_text(json.dumps({token: id for id, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\nd o\n")
    return folder
