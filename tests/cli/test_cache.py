import os
import subprocess
import sys

import pytest

from symvqa.cli.cache import trim

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tests move the cache by XDG_CACHE_HOME")

COMPILE = """
import sys
from symvqa.cli.cache import use_cache
use_cache()
assert "jax" not in sys.modules
import jax
jax.monitoring.register_event_listener(lambda event, **_: print(event.split("/")[-1]))
assert jax.jit(lambda x: x * 3)(2) == 6
"""


def test_a_truncated_entry_is_replaced_and_old_entries_go(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")

    def events():
        done = subprocess.run([sys.executable, "-c", COMPILE], capture_output=True, text=True, check=True)
        assert not done.stderr
        return done.stdout.split()

    assert "cache_hits" not in events()
    entries = list((tmp_path / "symvqa").iterdir())
    for entry in entries:
        os.truncate(entry, 100)
    assert "cache_hits" not in events()
    (stale := tmp_path / "symvqa" / "jit_old-cache").touch()
    os.truncate(stale, 512 * 2**20)
    os.utime(stale, (0, 0))
    assert "cache_misses" not in (third := events()) and third.count("cache_hits") == len(entries) > 0
    assert not stale.exists()


def test_trimming_keeps_what_was_used_last_and_all_that_is_no_entry(tmp_path):
    (tmp_path / "texts").mkdir()
    used_and_written = {
        "read-cache": (9, 1),
        "new-cache": (0, 8),
        "old-cache": (3, 3),
        "texts/old.msgpack": (2, 2),
        "notes.txt": (0, 0),
    }
    for name, times in used_and_written.items():
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, times)
    trim(tmp_path, 250)
    assert {path.name for path in tmp_path.rglob("*")} == {"read-cache", "new-cache", "notes.txt", "texts"}
