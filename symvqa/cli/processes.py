"""Joining the other processes of a training run. Nothing authenticates them, so each listens narrowly."""

from __future__ import annotations

import argparse
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from symvqa.language.errors import InputError

_LOOPBACK = re.compile(r"(localhost|127(?:\.\d+){3}|\[::1\]):\d+")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several processes", "Start the same command in each.").add_argument
    add(
        "--distributed",
        action="store_true",
        help="find the others by Slurm, Open MPI, Kubernetes or Cloud TPU",
    )
    add("--coordinator", metavar="HOST:PORT", help="or else: where process 0 listens for the others")
    add("--processes", type=int, metavar="N", help="how many there are")
    add("--process", type=int, metavar="I", help="which one this is, from 0")


def are_several(arguments: argparse.Namespace) -> bool:
    given = arguments.coordinator, arguments.processes, arguments.process
    return arguments.distributed or given != (None, None, None)


@contextmanager
def joined(arguments: argparse.Namespace) -> Iterator[None]:
    _check(arguments)

    import jax

    try:
        _connect(arguments)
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


def _check(arguments: argparse.Namespace) -> None:
    given = address, count, index = arguments.coordinator, arguments.processes, arguments.process
    if None in given and not arguments.distributed:
        raise InputError("give --coordinator, --processes and --process together, or else --distributed")
    if address is not None and not (
        re.fullmatch(r"\S+:\d{1,5}", address) and 0 < int(address.split(":")[-1]) < 2**16
    ):
        raise InputError(f"--coordinator is `{address}`; give a host and a port, such as 127.0.0.1:29500")
    if None not in given and not 0 <= index < count:
        raise InputError(f"--process is {index}; it counts from 0, and stays below --processes ({count})")


def _connect(arguments: argparse.Namespace) -> None:
    import jax
    from jax._src.clusters import ClusterEnv
    from jaxlib import _jax

    address = arguments.coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS")
    if address is None:
        # `initialize` would find the address too, but then listen on every interface.
        address, *_ = ClusterEnv.auto_detect_unset_distributed_params(None, None, None, None, None, 300)
    if loopback := _LOOPBACK.fullmatch(address or ""):
        # JAX has no setting for this, and CPU processes would listen at the address of the machine's name.
        collectives = partial(_jax.make_gloo_tcp_collectives, hostname=loopback[1].strip("[]"))
        _jax.make_gloo_tcp_collectives = collectives
    # That service would swallow the signal by which a scheduler stops the run.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        address,
        arguments.processes,
        arguments.process,
        cluster_detection_method=None if arguments.distributed else "deactivate",
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or address,
    )
