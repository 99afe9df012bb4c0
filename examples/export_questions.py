"""Save some questions as one `jax.export` file, which answers them where only JAX is installed.

It writes the file that it is given, or questions.jax. It needs `pip install flatbuffers`.
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp

import symvqa

SLOTS = 10
PROGRAMS = symvqa.pack(["select(metal) | count", "exist(select(large, rubber))"])


@jax.jit
def answer(logits, mask):
    """Only arrays and dicts go in and out, so that whoever loads it needs none of symvqa's types."""
    result = symvqa.execute(PROGRAMS, symvqa.Scenes.from_logits(logits, mask=mask))
    return {"codes": result.codes, "distribution": result.distribution, "status": result.status}


def main(path):
    logits = {name: jax.ShapeDtypeStruct((SLOTS, 2), jnp.float32) for name in ("size", "material")}
    mask = jax.ShapeDtypeStruct((SLOTS,), bool)
    path.write_bytes(jax.export.export(answer, platforms=["cpu", "cuda", "tpu"])(logits, mask).serialize())


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "questions.jax"))
