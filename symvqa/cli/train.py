"""`symvqa train`: a config to a saved model."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a TOML file")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="gets the model, its checkpoints, metrics and curves"
    )
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint in DIR")


def main(arguments: argparse.Namespace) -> int:
    from symvqa.cli.cache import use_cache
    from symvqa.training import train

    use_cache()
    last = train(arguments.config, arguments.out, resume=arguments.resume, progress=True)
    for name, value in last.get("validation", {}).items():
        print(f"{name:<24}{value:.4g}")
    print(f"saved the model in {arguments.out}")
    return 0
