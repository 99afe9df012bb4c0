"""One training loop, and the task of each model."""

from __future__ import annotations

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from symvqa.training.config import make_task, read_config


def train(
    config: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """Run a TOML config, as `symvqa train` does, and give the last line of its metrics.

    After `jax.distributed.initialize`, every process calls it alike, and only the first one uses `out`.

    Args:
        config: the TOML file.
        out: a new or empty folder for the run. It then loads as a saved model.
        resume: go on from the last checkpoint in `out`, to the result of an unbroken run.
        progress: show a progress bar on standard error, if that is a terminal.
    """
    settings, folder = read_config(Path(config), resume=resume), Path(out).expanduser()

    from symvqa.training.data_files import prepare_data
    from symvqa.training.devices import Devices, leads
    from symvqa.training.records import check_folder, check_unclaimed, claimed

    if leads():
        check_unclaimed(folder)
        check_folder(folder, settings, resume=resume)
    (devices := Devices(settings)).connect()
    prepare_data(settings, progress=progress)
    task = make_task(settings)
    for line in (task.summary(), devices.summary() * (devices.count + devices.idle > 1)):
        if line and progress and leads():
            print(line, file=sys.stderr)

    from symvqa.training.loop import fit  # Bad input is refused before Orbax is loaded.

    with claimed(folder) if leads() else nullcontext():
        if leads():
            # Another run may have come and gone while the data was read.
            check_folder(folder, settings, resume=resume)
        return fit(task, settings, folder, progress=progress)
