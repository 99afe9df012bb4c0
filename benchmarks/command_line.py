"""What every benchmark starts with: its options, a check of its files and packages, and the hardware.

Nothing here imports JAX or NumPy, since several benchmarks measure their own process's memory.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from benchmarks.public_data import described

ROOT = Path(__file__).resolve().parents[1]
PHOTOS = "--editable '.[photos]'"

_DEVICES = (
    "import jax; print(f'{jax.device_count()} x {jax.devices()[0].device_kind}, JAX {jax.__version__}')"
)


class Options(argparse.ArgumentParser):
    """A benchmark's parser. Parsing stops the benchmark if it lacks something, or else prints the hardware.

    Args:
        needs: the files under `--data` that it reads, or a function from the parsed arguments to them.
        baseline: it compares itself with a plain crisp executor, if it is given one.
        photos: it needs the extra of that name.
    """

    def __init__(self, description, needs=(), *, baseline=False, photos=False):
        super().__init__(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        self.needs, self.photos = needs, photos
        self.add_argument(
            "--data",
            type=_absolute,
            metavar="DIR",
            help="laid out as `python -m benchmarks.public_data` says",
        )
        if baseline:
            self.add_argument(
                "--baseline",
                type=_script,
                metavar="FILE",
                help="a crisp executor of CLEVR's programs to compare with; ours is NOT public. It defines "
                "answer(program, scene), and as a script prints its accuracy on SCENES QUESTIONS",
            )

    def add_parts(self, name, choices):
        """A positional argument that takes some of `choices`, and all of them by default."""

        def part(text):
            if text not in choices:
                raise argparse.ArgumentTypeError(f"choose from {', '.join(choices)}")
            return text

        self.add_argument(name, nargs="*", type=part, default=list(choices), help=", ".join(choices))

    def parse_args(self, args=None):
        given = super().parse_args(args)
        needs = self.needs(given) if callable(self.needs) else self.needs
        if absent := absent_files(given.data, needs):
            lack = f"{given.data} lacks these files" if given.data else "give --data DIR, with these files"
            stop(f"{lack}:\n{described(absent)}")
        if self.photos:
            with installed(PHOTOS):
                import_module("tokenizers")
        print(hardware(), flush=True)
        return given


def absent_files(data, names):
    return [name for name in names if not (data and (data / name).exists())]


def can_include(row, data, names):
    """Whether the files of an optional row are there. If not, it says that the row is left out."""
    if absent := absent_files(data, names):
        print(f"left out: {row}, for want of these files in --data:\n{described(absent)}", file=sys.stderr)
    return not absent


@contextmanager
def installed(requirements):
    """Turns a failed import into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        stop(f"{error}; run `pip install {requirements}`")


def stop(message):
    print(f"error: {message}", file=sys.stderr)
    raise SystemExit(2)


def hardware():
    """The processor, the cores that this process may use, JAX's devices and its version."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    devices = subprocess.check_output([sys.executable, "-c", _DEVICES], text=True).strip()
    return f"{model[1] if model else platform.machine()}, {cores} core{'s' * (cores > 1)}, {devices}"


def _absolute(text):
    return Path(text).expanduser().resolve()


def _script(text):
    if not (path := _absolute(text)).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {path}")
    return path
