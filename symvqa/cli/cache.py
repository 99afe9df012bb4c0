"""The commands cache compiled code in the user's cache folder, or in `JAX_COMPILATION_CACHE_DIR`.

The user's folder keeps the most recently used 512 MiB, or `JAX_COMPILATION_CACHE_MAX_SIZE` bytes. A damaged
entry is replaced.
"""

from __future__ import annotations

import atexit
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import platformdirs
import wrapt

LIMIT = 512 * 2**20
"""The bytes that the user's cache keeps, unless JAX_COMPILATION_CACHE_MAX_SIZE gives another number."""


def use_cache() -> None:
    """Takes effect when something imports JAX, so a command that needs none does not pay for it."""
    # A cache that cannot be read or written costs only time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    wrapt.register_post_import_hook(_configure, "jax")


@cache
def _configure(jax: Any) -> None:
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if jax.config.jax_compilation_cache_dir is None:
        folder, limit = platformdirs.user_cache_path("symvqa"), jax.config.jax_compilation_cache_max_size
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # JAX's own eviction stops all writing for good once an entry lacks its time stamp, as after a kill.
        jax.config.update("jax_compilation_cache_max_size", -1)
        atexit.register(trim, folder, LIMIT if limit < 0 else limit)
    read = partial(_read_or_discard, Path(jax.config.jax_compilation_cache_dir))
    wrapt.wrap_function_wrapper("jax._src.compilation_cache", "get_executable_and_time", read)


def _read_or_discard(folder: Path, read: Callable[..., Any], _: None, args: Any, kwargs: Any) -> Any:
    """JAX compiles again what it cannot read, but writes an entry only where there is none."""
    try:
        return read(*args, **kwargs)
    except Exception:
        with suppress(OSError):
            (folder / f"{args[0]}-cache").unlink()
        raise


def trim(folder: Path, limit: int) -> None:
    """Keeps the most recently used entries, of code and of embedded words, that fit in `limit` bytes."""
    entries = []
    for path in (*folder.glob("*-cache"), *folder.glob("texts/*.msgpack")):
        with suppress(OSError):  # Another process may be trimming too.
            status = path.stat()
            entries.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        if size <= limit:
            limit -= size
        else:
            with suppress(OSError):
                path.unlink()
