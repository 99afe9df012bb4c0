"""`symvqa train`: a config to a saved model."""

from __future__ import annotations

import argparse
from contextlib import ExitStack

from symvqa.cli import processes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a TOML file")
    add(
        "--out",
        required=True,
        metavar="DIR",
        help="a new or empty folder, for the model, its checkpoints, metrics and curves",
    )
    add(
        "--resume", action="store_true", help="continue from the last checkpoint in DIR, with the same config"
    )
    processes.add_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    from symvqa.cli.cache import use_cache
    from symvqa.training import train

    with ExitStack() as stack:
        if processes.are_several(arguments):
            # Only process 0 writes a cache. On GPUs, those that then compile would wait for it for ever.
            stack.enter_context(processes.joined(arguments))
        else:
            use_cache()
        last = train(arguments.config, arguments.out, resume=arguments.resume, progress=True)
    for name, value in last.get("validation", {}).items():
        print(f"{name:<24}{value:.4g}")
    if last:
        print(f"saved the model in {arguments.out}")
    return 0
