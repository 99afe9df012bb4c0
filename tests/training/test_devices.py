"""Several devices and processes. `benchmarks/training_devices.py` compares whole runs of every model."""

import socket
from functools import partial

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
