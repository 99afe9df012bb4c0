"""What a run writes besides weights: its config, its metrics and their plot.

`metrics.jsonl` has a line for every `log_every` steps, with `step`, `seconds`, the means under `train`, and
at checkpoints `validation`. Follow it in a batch job, where no progress bar is drawn.

Each batch depends only on the seed and the step, so a resumed run ends as an unbroken one does. Only
`workers`, `cache_gb`, `devices`, `precision`, `generate` and the paths' parent folders may change in between.
Files and checkpoints are written atomically, except for the last line of `metrics.jsonl`, and `--resume`
clears away what was unfinished. A run holds `.lock`, so a second one on its folder is refused; the system
frees it after a kill.
"""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import msgspec

from symvqa.datasets.documents import read_json
from symvqa.datasets.files import typed
from symvqa.datasets.writing import remove_drafts, write_bytes, write_text
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError, listing, located
from symvqa.training.settings import Settings

CONFIG, METRICS, CURVES, CHECKPOINTS = "run.json", "metrics.jsonl", "curves.png", "checkpoints"
LOCK = ".lock"

_FREE = {"workers", "cache_gb", "devices", "precision", "generate"}
"""Settings that change a run's result only by rounding, or only say how its data came to be there."""


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Keeps other runs out of a folder. The system ends the claim with the process, even after a kill."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(out / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"another training run is using {out}; wait until it ends, or choose another folder"
        ) from None
    with held:
        yield


def check_unclaimed(out: Path) -> None:
    """Makes no folder, so that bad input leaves nothing behind."""
    if (out / LOCK).exists():
        with claimed(out):
            pass


def check_folder(out: Path, settings: Settings, *, resume: bool) -> None:
    """Refuse a folder unless it is new, empty, or holds this very run and `resume` is set."""
    if not out.exists() or all(path.name.startswith(".") for path in out.iterdir()):
        return
    if not (out / CONFIG).is_file():
        raise InputError(f"{out} holds other files, and no training run; choose an empty folder")
    if not resume:
        raise InputError(
            f"{out} already holds a run; pass --resume to go on with it, or choose another folder"
        )
    with located(out / CONFIG):
        before, now = _completed(typed(read_json(out / CONFIG), dict), type(settings)), essence(settings)
    if changed := [key for key in now if key in before and _placeless(before[key]) != now[key]]:
        raise InputError(
            f"{out} was started with another {listing(f'`{key}`' for key in changed)}; restore what {CONFIG} "
            "there has, or begin a new run from its model with `start`"
        )
    if not (out / CHECKPOINTS).is_dir() and (out / METRICS).exists():
        raise InputError(
            f"{out} has lost its {CHECKPOINTS}, so it cannot go on; begin a new run with `start`"
        )


def essence(settings: Settings) -> dict[str, Any]:
    """What has to stay the same wherever a run goes on."""
    return {key: _placeless(item) for key, item in json.loads(_encoded(settings)).items() if key not in _FREE}


def _completed(saved: dict[str, Any], kind: type[Settings]) -> dict[str, Any]:
    """With the defaults of the settings that came after it was written."""
    with suppress(msgspec.ValidationError):
        settings = msgspec.convert(saved | {"domain": None}, kind, dec_hook=lambda _, path: Path(path))
        return json.loads(_encoded(settings)) | {"domain": saved.get("domain")}
    return saved


def _encoded(settings: Settings) -> bytes:
    content = msgspec.to_builtins(settings, enc_hook=str)
    if settings.domain is not None:
        domain = load_domain(settings.domain)
        content["domain"] = [domain.name, *domain.outcomes, *(relation.name for relation in domain.relations)]
    return msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n"


def _placeless(value: Any) -> Any:
    """With each path cut to its last part, so that a project can move."""
    if isinstance(value, dict):
        return {key: _placeless(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_placeless(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def prepare_folder(out: Path, settings: Settings) -> None:
    """Note the config, and clear away what a kill left of unfinished files."""
    remove_drafts(out)
    write_bytes(out / CONFIG, _encoded(settings))
    (out / CHECKPOINTS).mkdir(exist_ok=True)


class Log:
    """A run's metrics, one JSON object a line. Lines past the step that it resumes from are dropped."""

    def __init__(self, out: Path, step: int) -> None:
        self.out, path = out, out / METRICS
        # A last line without its newline was cut off by a kill or a full disk.
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        try:
            self.rows: list[dict[str, Any]] = [row for row in map(json.loads, lines) if row["step"] <= step]
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{path} is damaged; remove it to go on without the earlier metrics") from None
        write_text(path, "".join(json.dumps(row) + "\n" for row in self.rows))

    def add(self, row: dict[str, Any]) -> None:
        self.rows.append(row)
        with (self.out / METRICS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def plot(self) -> None:
        """A panel for each metric, with its training and validation curves."""
        from matplotlib.figure import Figure

        curves: dict[str, dict[str, list[tuple[int, float]]]] = {}
        for row in self.rows:
            for split in ("train", "validation"):
                for name, value in row.get(split, {}).items():
                    curves.setdefault(name, {}).setdefault(split, []).append((row["step"], value))
        rows = -(-len(curves) // 4)
        figure = Figure(figsize=(14, 2.8 * rows))
        figure.subplots_adjust(0.05, 0.2 / rows, 0.98, 1 - 0.15 / rows, wspace=0.25, hspace=0.5)
        for place, (name, splits) in enumerate(curves.items(), 1):
            axes = figure.add_subplot(rows, 4, place, title=name, xlabel="step")
            for split, points in splits.items():
                axes.plot(
                    *zip(*points, strict=True), "C0-" if split == "train" else "C1o-", label=split, ms=3
                )
            values = [value for points in splits.values() for _, value in points]
            axes.set_yscale("log" if 0 < 100 * min(values) < max(values) else "linear")
            axes.legend(loc="upper right")
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=80)
        write_bytes(self.out / CURVES, buffer.getvalue())
