"""A data set is written to a staging folder, and moved into place when it is whole.

A new `DIR` takes one rename, and an existing one a few, with `scenes.json` last. After an error, a full disk,
Ctrl-C or SIGTERM, `DIR` is as it was. A process that is killed outright leaves `DIR.partial-*` or
`DIR/partial-*`. If that happens during the renames, this folder holds what is missing from `DIR`.

`--overwrite` replaces a generated data set's JSON files, images and masks, deletes any surplus ones, and
needs space for both data sets. Other files are kept, and one under a name that is needed stops the run. A
data set is recognised by the `info` on the first line of its JSON files, so one that another tool has saved
again counts as someone else's.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from symvqa.language.errors import InputError
from symvqa.synthetic.layout import PICTURE_FOLDERS, RECORD_FILES, Info, read_info


@contextmanager
def staged(out: Path, info: Info, *, overwrite: bool) -> Iterator[Path]:
    """An empty folder to write the data set in. Its contents reach `out` only if the block succeeds."""
    _survey(out, info, overwrite)
    # A folder that exists may be a mount point, or have a parent that cannot be written.
    home, prefix = (out, "partial-") if out.exists() else (out.parent, f"{out.name}.partial-")
    home.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
    begun: list[tuple[Path, Path]] = []
    try:
        (work / "new").mkdir()
        yield work / "new"
        # Surveyed again, since the folder may have changed during a long run.
        for source, target in _moves(work, out, _survey(out, info, overwrite)):
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.rename(target)
    except BaseException as error:
        if isinstance(error, OSError) and error.errno and not error.filename:
            error.filename = str(out)  # A full disk does not say where it is.
        # Should this fail too, `work` stays, with whatever was moved into it.
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.rename(source)
        shutil.rmtree(work)
        raise
    shutil.rmtree(work)


def _survey(out: Path, new: Info, overwrite: bool) -> list[Path]:
    """Refuse a folder that the data set may not go in; else list other people's files among the pictures."""
    for path in (out, *out.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; name a folder for the data set")
    old = None
    for path in (out / name for name in RECORD_FILES):
        if os.path.lexists(path) and (old := read_info(path)) is None:
            raise _in_the_way(path)
    if old and not overwrite:
        raise InputError(f"{out} already holds a data set; choose another folder, or pass --overwrite")
    guests = []
    for folder in (out / name for name in PICTURE_FOLDERS):
        if folder.is_symlink() or folder.is_file():
            raise _in_the_way(folder)
        if folder.is_dir():
            with os.scandir(folder) as entries:
                guests += [Path(entry) for entry in entries if not (old and old.has_picture(entry.name))]
    for guest in guests:
        if new.has_picture(guest.name):
            raise _in_the_way(guest)
    return guests


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} is not part of a data set that this version of symvqa generated, so it is never replaced; "
        "move it, or choose another folder"
    )


def _moves(work: Path, out: Path, guests: list[Path]) -> Iterator[tuple[Path, Path]]:
    """The renames that publish the data set, each planned once the one before it is done.

    The JSON files leave first and arrive last, so that they never stand beside another run's pictures.
    """
    new, old = work / "new", work / "old"
    if not out.exists():
        yield new, out
        return
    names = (*RECORD_FILES, *PICTURE_FOLDERS)
    yield from ((guest, new / guest.relative_to(out)) for guest in guests)
    yield from ((out / name, old / name) for name in names if (out / name).exists())
    yield from ((new / name, out / name) for name in reversed(names) if (new / name).exists())
