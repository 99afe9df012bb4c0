"""The loop, on a model small enough to compile at once."""

import shutil

import msgspec
import numpy as np
import pytest
from PIL import Image

from symvqa import InputError
from symvqa.models.saving import load_weights
from symvqa.training import checkpoints
from symvqa.training.loop import fit
from symvqa.training.records import check_folder
from tests.training.toy import SETTINGS, Sums, lines, network


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    last = fit(Sums(), SETTINGS, whole)
    assert last["validation"]["error"] < 0.2 and Image.open(whole / "curves.png").width > 100
    assert [line["step"] for line in lines(whole)] == list(range(5, 61, 5))

    with pytest.raises(KeyboardInterrupt):
        fit(Sums(killed_at=33), SETTINGS, broken)
    with (broken / "metrics.jsonl").open("a") as file:
        file.write('{"step": 35, "tra')
    fit(Sums(killed_at=19), SETTINGS, broken)
    assert (broken / "weights.safetensors").read_bytes() == (whole / "weights.safetensors").read_bytes()
    assert lines(broken) == lines(whole)
    assert fit(Sums(killed_at=59), SETTINGS, whole) == last

    with pytest.raises(InputError, match="pass --resume"):
        check_folder(whole, SETTINGS, resume=False)
    with pytest.raises(InputError, match="another `seed`"):
        check_folder(whole, msgspec.structs.replace(SETTINGS, seed=1), resume=True)
    check_folder(whole, msgspec.structs.replace(SETTINGS, workers=7), resume=True)

    for path in (broken / "checkpoints/60").rglob("d/*"):
        path.write_bytes(b"")
    with pytest.raises(InputError, match="60 is damaged"):
        fit(Sums(), SETTINGS, broken)
    shutil.rmtree(whole / "checkpoints")
    with pytest.raises(InputError, match="lost its checkpoints"):
        check_folder(whole, SETTINGS, resume=True)


def test_a_loss_that_is_not_finite_stops_with_the_last_good_checkpoint(tmp_path):
    with pytest.raises(InputError, match=r"loss is nan at step 38.*step 20 are kept"):
        fit(Sums(poisoned_at=37), SETTINGS, tmp_path)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir() if path.name.isdigit()] == ["20"]
    assert np.isfinite(load_weights(tmp_path, network).layers[2].kernel[...]).all()


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "model.json").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        check_folder(tmp_path, SETTINGS, resume=True)


def test_only_the_inspector_may_be_absent_from_a_checkpoint(tmp_path):
    checkpoints.save(tmp_path, 3, {"weights:detector:bias": np.ones(2)})
    first = {"weights:detector:bias": np.zeros(2), "weights:inspector:bias": np.full(2, 7.0)}
    step, arrays = checkpoints.latest(tmp_path, first)
    assert (step, [array[0] for array in arrays.values()]) == (3, [1, 7])
    with pytest.raises(InputError, match="does not fit this model"):
        checkpoints.latest(tmp_path, first | {"weights:describer:bias": np.zeros(2)})
