"""One training loop, and the task of each model."""

from __future__ import annotations

import os
import sys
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
    """Run a TOML config, and give the last line of its metrics. `out` then loads as a saved model.

    Args:
        resume: go on from the last checkpoint in `out`, to the result of an unbroken run.
        progress: show a progress bar on standard error.
    """
    from symvqa.training.records import check_folder

    settings, folder = read_config(Path(config)), Path(out).expanduser()
    check_folder(folder, settings, resume=resume)
    task = make_task(settings)
    if progress and (summary := task.summary()):
        print(summary, file=sys.stderr)

    from symvqa.training.loop import fit  # Bad input is refused before Orbax is loaded.

    return fit(task, settings, folder, progress=progress)
