"""The per-user cache of compiled code. Only the command line turns it on."""

from __future__ import annotations

import warnings

import jax
import platformdirs


def use_cache() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("symvqa"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # A cache that cannot be read or written costs only time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
