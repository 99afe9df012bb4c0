"""Several devices and processes. A benchmark compares whole runs of every model."""

import socket
from functools import partial
from unittest.mock import Mock

import jax
import msgspec
import pytest

from symvqa import InputError
from symvqa.cli.main import main
from symvqa.training.devices import Devices
from tests.training.toy import SETTINGS, Sums, lines


def test_a_run_that_moves_from_four_devices_to_two_processes_has_the_losses_of_one(tmp_path, train, unbroken):
    assert train(tmp_path / "run", devices=4, task=partial(Sums, killed_at=33))() == 130
    assert "using 4 of 4 cpu devices" in (tmp_path / "run.log").read_text()

    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"
    # The toy's rows are NaN outside a process's own part, and it would stop if it began again.
    task = partial(Sums, killed_at=19)
    waits = [
        train(tmp_path / name, *shared, f"--process={at}", task=task)
        for at, name in enumerate(("run", "other"))
    ]
    assert [wait() for wait in waits] == [0, 0], (tmp_path / "run.log").read_text()
    assert "in 2 processes" in (tmp_path / "run.log").read_text()
    assert not (tmp_path / "other").exists() and "saved" not in (tmp_path / "other.log").read_text()
    for found, wanted in zip(lines(tmp_path / "run"), lines(unbroken), strict=True):
        assert found["train"] == pytest.approx(wanted["train"], rel=1e-3)
        assert found.get("validation", {}) == pytest.approx(wanted.get("validation", {}), abs=1e-4)


def test_processes_need_a_batch_that_they_can_share(monkeypatch):
    monkeypatch.setattr(jax, "process_count", lambda: 3)
    with pytest.raises(InputError, match="3 processes cannot share a `batch` of 16; make it a multiple of 3"):
        Devices(msgspec.structs.replace(SETTINGS, devices=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--processes 2", "together"),
        ("--coordinator 127.0.0.1 --processes 2 --process 0", "a host and a port"),
        ("--coordinator 127.0.0.1:29500 --processes 2 --process 2", "counts from 0"),
    ],
)
def test_bad_options_are_refused_before_any_connection(options, message, tmp_path, capsys, monkeypatch):
    monkeypatch.delattr(jax.distributed, "initialize")
    assert main(["train", "a.toml", "--out", str(tmp_path), *options.split()]) == 2
    assert message in capsys.readouterr().err


SLURM = {
    "SLURM_JOB_ID": "1",
    "SLURM_STEP_NODELIST": "localhost",
    "SLURM_NTASKS": "2",
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
    "JAX_COORDINATOR_PORT": "29500",
}


@pytest.mark.parametrize(
    ("options", "variables", "address"),
    [
        ("--distributed", SLURM, "localhost:29500"),
        ("--distributed", SLURM | {"JAX_COORDINATOR_ADDRESS": "127.0.0.1:7"}, "127.0.0.1:7"),
        ("--distributed", SLURM | {"JAX_COORDINATOR_BIND_ADDRESS": "localhost:8"}, "localhost:8"),
        ("--coordinator 127.0.0.1:9 --processes 2 --process 0", {}, "127.0.0.1:9"),
    ],
)
def test_processes_listen_only_at_the_coordinator_and_keep_no_cache(options, variables, address, monkeypatch):
    from jax._src.lib import _jax

    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(jax.distributed, "initialize", initialize := Mock())
    monkeypatch.setattr(_jax, "make_gloo_tcp_collectives", collectives := Mock())
    monkeypatch.setattr("symvqa.cli.cache.use_cache", use_cache := Mock())
    monkeypatch.setattr("symvqa.training.train", Mock(return_value={}))
    assert main(["train", "a.toml", "--out", "run", *options.split()]) == 0
    assert initialize.call_args.kwargs["coordinator_bind_address"] == address
    _jax.make_gloo_tcp_collectives()
    collectives.assert_called_once_with(hostname=address.split(":")[0])
    use_cache.assert_not_called()
