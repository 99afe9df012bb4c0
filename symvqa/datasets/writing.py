"""Writing whole files, so that a failure loses nothing."""

from __future__ import annotations

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from symvqa.datasets.documents import PathLike


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: PathLike, content: bytes) -> None:
    """The file is either replaced whole, with the permissions that it had, or left as it was."""
    with drafted(path, content):
        pass


@contextmanager
def drafted(path: PathLike, content: bytes) -> Iterator[None]:
    """Write beside a file, and replace it once the block is done. Nested, all are written before any is."""
    target = Path(path)
    if target.exists() and not target.is_file():
        yield
        target.write_bytes(content)
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            if target.exists():
                _copy_access(target.stat(), draft)
            file.write(content)
            file.flush()
            # Some file systems report a full disk only now, and after a power cut keep a name without data.
            os.fsync(file.fileno())
        yield
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, draft: Path) -> None:
    """Nobody may read the new file who could not read the old one."""
    new, mode = draft.stat(), old.st_mode & 0o777
    if new.st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    # Some file systems have no modes, and only root may give a file away.
    with suppress(OSError):
        draft.chmod(mode)
        if new.st_uid != old.st_uid:
            os.chown(draft, old.st_uid, -1)


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left in a folder, or one level below it."""
    name = ".*." + "[0-9a-f]" * 32
    for draft in (*folder.glob(name), *folder.glob(f"[!.]*/{name}")):
        draft.unlink()
