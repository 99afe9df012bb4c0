"""Every command and public function at three sizes, with its peak memory and compilations, as Markdown.

    python -m benchmarks.executor.interfaces [NAME...] [--data DIR]

Each row has its own processes. The data are generated afresh, so nothing has been tuned to them.
Only one row reads --data, for a photograph.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.command_line import ROOT, Options, can_include
from benchmarks.executor.interface_commands import ON_A_PHOTOGRAPH, commands


def time_function(folder, name):
    """Prints the seconds of a second call at each size. Only the first call's compilations are logged."""
    import jax

    from benchmarks.executor.interface_functions import functions

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_log_compiles", False)
    unit, sizes, prepare = functions(folder)[name]
    times = []
    for size in sizes:
        call = prepare(size)
        with jax.log_compiles(size == sizes[-1]):
            jax.block_until_ready(call())
        start = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    print(json.dumps([unit, sizes, times]))


def process(folder, *arguments):
    """A Python process's seconds, peak megabytes, compilations and output."""
    arguments, typed = (
        (arguments[:-2], folder / arguments[-1]) if "<" in arguments else (arguments, os.devnull)
    )
    with (
        Path(typed).open() as stdin,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as errors,
    ):
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdin=stdin, stdout=out, stderr=errors, cwd=folder
        )
        _, status, usage = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
        printed, log = ((stream.seek(0), stream.read())[1] for stream in (out, errors))
    assert os.waitstatus_to_exitcode(status) in (0, 1) and "Traceback" not in log, (arguments, log[-2000:])
    return elapsed, usage.ru_maxrss / 1024, len(re.findall("Finished XLA compilation", log)), printed


def row(name, unit, sizes, times, megabytes, compilations):
    shown = [
        f"{time:.2g} s"
        if 0.1 <= time < 10
        else f"{time:.0f} s"
        if time >= 10
        else f"{float(f'{time * 1e3:.2g}'):g} ms"
        for time in times
    ]
    called, _, rest = name.partition(",") if "," in name else name.partition(" and")
    label = f"`{called}`{name[len(called) :] if rest else ''}"
    cells = (
        label,
        f"{' / '.join(f'{size:,}' for size in sizes)} {unit}",
        *shown,
        f"{megabytes:,.0f}",
        compilations,
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def time_all(folder, wanted, photograph):
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    os.environ |= {"JAX_LOG_COMPILES": "1", "XDG_CACHE_HOME": str(folder / "cache")}
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder / "compiled"))
    print(
        "| interface | sizes | small | usual | large | peak MB | compilations |", "|---" * 7 + "|", sep="\n"
    )
    for name, (unit, sizes, arguments) in commands(folder, photograph).items():
        if name in wanted or not wanted or name.startswith("generate"):
            runs = []
            for size in sizes:
                # A run that had something to compile or to embed is repeated, now that it is in the cache.
                before = len(list(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("*")))
                runs.append(process(folder, "-m", "symvqa", *arguments(size)))
                if (
                    len(list(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("*"))) > before
                    or size == sizes[0]
                ):
                    runs[-1] = process(folder, "-m", "symvqa", *arguments(size))
            row(f"symvqa {name}", unit, sizes, [run[0] for run in runs], *runs[-1][1:3])
    for name in json.loads(process(folder, __file__, "--list", folder)[3]):
        if name in wanted or not wanted:
            _, megabytes, compilations, printed = process(folder, __file__, "--time", folder, name)
            row(name, *json.loads(printed), megabytes, compilations)


def main():
    parser = Options(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the rows to time; by default all")
    given, photograph = parser.parse_args(), None
    wanted = ON_A_PHOTOGRAPH in given.names or not given.names
    if wanted and can_include(f"`{ON_A_PHOTOGRAPH}`", given.data, ["gqa/images"]):
        photograph = min((given.data / "gqa" / "images").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        time_all(Path(scratch), given.names, photograph)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--list", folder]:
            from benchmarks.executor.interface_functions import functions

            print(json.dumps(list(functions(Path(folder)))))
        case ["--time", folder, name]:
            time_function(Path(folder), name)
        case _:
            main()
