"""`symvqa train`: a config to a saved model."""

from __future__ import annotations

import argparse
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from symvqa.language.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a TOML file")
    add("--out", required=True, metavar="DIR", help="gets the model, its checkpoints, metrics and curves")
    add("--resume", action="store_true", help="go on from the last checkpoint in DIR")

    add = parser.add_argument_group("several processes", "Start the same command in each.").add_argument
    add(
        "--distributed",
        action="store_true",
        help="find the others by Slurm, Open MPI, Kubernetes or Cloud TPU",
    )
    add("--coordinator", metavar="HOST:PORT", help="or else: where process 0 listens for the others")
    add("--processes", type=int, metavar="N", help="how many there are")
    add("--process", type=int, metavar="I", help="which one this is, from 0")


def main(arguments: argparse.Namespace) -> int:
    from symvqa.cli.cache import use_cache
    from symvqa.training import train

    use_cache()
    with _among_processes(arguments):
        last = train(arguments.config, arguments.out, resume=arguments.resume, progress=True)
    for name, value in last.get("validation", {}).items():
        print(f"{name:<24}{value:.4g}")
    if last:
        print(f"saved the model in {arguments.out}")
    return 0


@contextmanager
def _among_processes(arguments: argparse.Namespace) -> Iterator[None]:
    given = address, count, index = arguments.coordinator, arguments.processes, arguments.process
    if given == (None, None, None) and not arguments.distributed:
        yield
        return
    if None in given and not arguments.distributed:
        raise InputError("give --coordinator, --processes and --process together, or else --distributed")
    if address is not None and not (
        re.fullmatch(r"\S+:\d{1,5}", address) and 0 < int(address.split(":")[-1]) < 2**16
    ):
        raise InputError(f"--coordinator is `{address}`; give a host and a port, such as 127.0.0.1:29500")
    if None not in given and not 0 <= index < count:
        raise InputError(f"--process is {index}; it counts from 0, and stays below --processes ({count})")

    import jax

    # That service would swallow the signal by which a scheduler stops the run.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            *given,
            cluster_detection_method=None if arguments.distributed else "deactivate",
            # By itself, JAX listens on every interface.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
        )
    except ValueError as error:
        raise InputError(
            f"found no cluster ({error}); give --coordinator, --processes and --process"
        ) from None
    try:
        yield
    except BaseException as error:
        # At a usual exit JAX waits for the other processes, which are waiting for this one's next step.
        if isinstance(error, InputError | OSError):
            print(f"error: {error}", file=sys.stderr, flush=True)
            os._exit(2)
        if isinstance(error, KeyboardInterrupt):
            os._exit(130)
        if isinstance(error, jax.errors.JaxRuntimeError):
            print(
                f"error: {error}\nIf another process stopped first, its output has the cause", file=sys.stderr
            )
        else:
            traceback.print_exc()
        os._exit(1)
