"""Kills and full disks lose nothing, and leave no part of a file that passes for the whole."""

import errno
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from symvqa import InputError, load_domain, training
from symvqa.models.saving import describe_model, load_weights, save_model
from symvqa.training.loop import fit
from symvqa.training.records import LOCK, claimed, prepare_folder
from tests.training.toy import SETTINGS, ManyArrays, Sums, fill_disk_at, kill_at, lines, network


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name != LOCK}


def steps(folder):
    return sorted(int(path.name) for path in (folder / "checkpoints").iterdir() if path.name.isdigit())


def check_whole(folder):
    assert lines(folder)
    if (folder / "model.json").exists():
        describe_model(folder, "sums", type(None))
        load_weights(folder, network)
    if (folder / "curves.png").exists():
        Image.open(folder / "curves.png").load()


def check_finished(folder, unbroken):
    assert fit(Sums(), SETTINGS, folder)["step"] == 60 and steps(folder)[-2:] == [40, 60]
    assert files(folder).keys() == files(unbroken).keys()
    assert [line["train"] for line in lines(folder)] == [
        pytest.approx(line["train"], rel=1e-3) for line in lines(unbroken)
    ]


def test_a_run_goes_on_after_kills_during_its_saves(tmp_path, train, unbroken):
    for moment, kept in [
        (("os.rename", ".model.json."), []),
        (("os.rename", ".weights.safetensors.", 2), [20]),
        (("os.rename", "40.orbax-checkpoint-tmp", 2), [20]),
        (("shutil.rmtree", "checkpoints/20"), [20, 40, 60]),
    ]:
        assert train(tmp_path / "run", before=partial(kill_at, *moment))() == -signal.SIGKILL
        assert steps(tmp_path / "run") == kept
        check_whole(tmp_path / "run")
    # As if the last kill had come while the oldest checkpoint was half gone.
    shutil.rmtree(tmp_path / "run/checkpoints/20/state")
    (tmp_path / "run/checkpoints/20/_CHECKPOINT_METADATA").unlink()
    check_finished(tmp_path / "run", unbroken)


def test_a_run_goes_on_after_the_disk_was_full(tmp_path, train, unbroken):
    shutil.copytree(unbroken, run := tmp_path / "run")
    shutil.rmtree(run / "checkpoints/60")
    for moment, place in [(".curves.png.", "curves.png"), ("60.orbax", "checkpoints")]:
        assert train(run, before=partial(fill_disk_at, moment))() == 2
        message = f"error: cannot write {run / place}: File too large. The checkpoint of step 40 is kept"
        assert message in (log := (tmp_path / "run.log").read_text()) and "Traceback" not in log
        assert steps(run) == [40] and files(run).keys() == files(unbroken).keys()
        check_whole(run)
    check_finished(run, unbroken)


def test_a_checkpoint_that_fails_in_the_middle_of_its_arrays_gives_one_message(tmp_path, train):
    assert train(tmp_path / "run", task=ManyArrays, before=partial(fill_disk_at, "20.orbax"))() == 2
    [line] = (tmp_path / "run.log").read_text().splitlines()
    assert line.startswith(f"error: cannot write {tmp_path / 'run/checkpoints'}: File too large")


def test_a_folder_has_one_run_at_a_time(tmp_path, train):
    with claimed(run := tmp_path / "run"):
        assert train(run)() == 2
    assert f"another training run is using {run}" in (tmp_path / "run.log").read_text()
    assert not files(run)


def test_a_run_holds_its_folder_and_yields_to_one_that_came_first(tmp_path, monkeypatch):
    def fit_beside_a_second_run(task, settings, out, progress):
        with pytest.raises(InputError, match="another training run is using"):
            training.train("a.toml", out, resume=True)
        return {"step": 1}

    monkeypatch.setattr(training, "read_config", lambda _, resume: SETTINGS)
    monkeypatch.setattr(training, "make_task", lambda _: Sums())
    monkeypatch.setattr("symvqa.training.loop.fit", fit_beside_a_second_run)
    assert training.train("a.toml", tmp_path) == {"step": 1}
    monkeypatch.setattr(training, "make_task", lambda settings: prepare_folder(tmp_path, settings) or Sums())
    with pytest.raises(InputError, match="already holds a run"):
        training.train("a.toml", tmp_path)


def test_weights_never_stand_under_another_models_description(tmp_path, monkeypatch):
    def failing(function, passes):
        calls = iter(range(passes))

        def call(*arguments):
            if next(calls, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return function(*arguments)

        return call

    save_model(tmp_path, model := network(), "sums", "old", load_domain())
    before, model.layers[2].kernel[...] = files(tmp_path), model.layers[2].kernel[...] + 1
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*/weights\.safetensors'"):
        patch.setattr(os, "fsync", failing(os.fsync, 1))
        save_model(tmp_path, model, "sums", "new", load_domain())
    assert files(tmp_path) == before

    monkeypatch.setattr(Path, "replace", failing(Path.replace, 1))
    with pytest.raises(OSError, match=r"model\.json"):
        save_model(tmp_path, model, "sums", "new", load_domain())
    with pytest.raises(InputError, match="expected the folder of a saved model"):
        describe_model(tmp_path, "sums", str)
