import json
import os
import shutil
import socket
import subprocess
import sys
from argparse import Namespace

import numpy as np
import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.cli.options import chosen_domain
from symvqa.models.photographs.checkpoint import FILES, MODEL, REVISION, Checkpoint, download
from symvqa.models.photographs.texts import Texts
from symvqa.models.saving import SHIPPED


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_texts_that_share_a_run_do_not_affect_one_another(tiny):
    texts = ["dog", "dogs", "dot", "", "a text of many more tokens", *(f"word {n}" for n in range(200))]
    encode = Texts(Checkpoint(tiny)).encode
    together = encode(texts)
    for at in (0, 1, 2, 3, 4, 150):
        np.testing.assert_allclose(together[at], encode([texts[at]])[0], atol=1e-5)
    assert np.abs(together[0] - together[1]).max() > 0.01


def test_a_text_is_read_whole_or_refused(tiny):
    texts = Texts(Checkpoint(tiny))
    assert len(texts.tokens("x" * 46)) == 48
    with pytest.raises(symvqa.InputError, match=r"has 47 tokens.* at most 46"):
        texts(["x" * 47])


def test_the_weights_are_those_of_the_calibration_though_the_hub_has_newer_ones(tmp_path, monkeypatch):
    home, newer = tmp_path / f"models--{MODEL.replace('/', '--')}", "0" * 40
    for commit in (REVISION, newer):
        (home / "snapshots" / commit).mkdir(parents=True)
        for name in FILES:
            (home / "snapshots" / commit / name).touch()
    (home / "refs").mkdir()
    (home / "refs/main").write_text(newer)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert download() == home / "snapshots" / REVISION


def test_a_text_is_embedded_once_for_all_processes(tiny, cache, monkeypatch):
    first = Texts(Checkpoint(tiny))(["dog", "cat"])
    monkeypatch.delattr(Texts, "encode")
    np.testing.assert_array_equal(Texts(Checkpoint(tiny))(["cat", "dog"]), first[::-1])


def test_a_cache_that_is_damaged_or_cannot_be_written_costs_only_time(tiny, cache):
    first = Texts(Checkpoint(tiny))(["dog"])
    (stored,) = cache.rglob("*.msgpack")
    stored.write_bytes(stored.read_bytes()[:-9])
    np.testing.assert_array_equal(Texts(Checkpoint(tiny))(["dog"]), first)
    stored.write_bytes(stored.read_bytes()[:-32] + bytes(32))
    np.testing.assert_array_equal(Texts(Checkpoint(tiny))(["dog"]), first)
    shutil.rmtree(cache)
    cache.write_text("a file where the folder would be")
    np.testing.assert_array_equal(Texts(Checkpoint(tiny))(["dog"]), first)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda content: content[:-100], "damaged or cut off.*\n.*--force-download"),
        ("config.json", None, "lacks config.json\nhelp: run `hf download .* --local-dir .*model`"),
        ("model.safetensors", None, "lacks model.safetensors"),
        ("config.json", lambda content: content.replace(b"owlvit", b"owlv2"), "model_type is `owlv2`"),
        ("config.json", lambda content: content.replace(b": 32", b": 33"), r"should be F32 \(33, 16\)"),
        ("vocab.json", lambda content: content[:-5], "vocab.json or merges.txt is damaged"),
    ],
)
def test_a_damaged_folder_names_the_cause(tiny, tmp_path, name, change, message):
    path = shutil.copytree(tiny, tmp_path / "model") / name
    if change:
        path.write_bytes(change(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(symvqa.InputError, match=message):
        symvqa.load_perception(path.parent, "coco").scene(np.zeros((9, 9, 3), np.uint8))


def test_the_picture_chooses_the_perception_and_the_parser(tiny, data, monkeypatch, capsys):
    load = symvqa.load_perception
    monkeypatch.setattr(
        "symvqa.models.perception.seeing.load_perception",
        lambda folder=None, domain=None: load(tiny if domain.name == "gqa" else folder, domain),
    )
    photograph, render = (str(min((data / part).iterdir())) for part in ("gqa/images", "clevr/train/images"))
    assert main(["ask", photograph, "How many dogs are there?", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["program"] == "select(dogs) | count"
    assert main(["run", "select(dog) | count", "--image", photograph]) == 0
    assert main(["run", "select(dog) | count", "--image", render]) == 2
    assert "unknown concept `dog`" in capsys.readouterr().err


def test_a_folder_that_is_empty_or_comes_without_a_domain_says_what_to_do(tiny, tmp_path, capsys):
    command = ["run", "count(scene)", "--image", "a.jpg", "--perception"]
    assert main([*command, str(tiny)]) == 2 and "add --domain gqa" in capsys.readouterr().err
    with pytest.raises(symvqa.InputError, match=r"lacks config\.json, vocab\.json"):
        symvqa.load_perception(tmp_path, "gqa")
    with pytest.raises(symvqa.InputError, match="give the model's folder"):
        symvqa.load_perception(tiny / "model.safetensors", "gqa")


@pytest.mark.parametrize(
    ("domain", "message"),
    [("superclevr", "has parts"), ({"attributes": {"color": {"values": ["red"]}}}, "begins with `color`")],
)
def test_a_domain_that_the_detector_cannot_see_is_refused(domain, message):
    with pytest.raises(symvqa.InputError, match=message):
        symvqa.load_perception(domain=domain)


@pytest.mark.parametrize("package", ["huggingface_hub", "tokenizers"])
def test_a_missing_package_names_the_extra(tiny, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(symvqa.InputError, match=rf"needs {package}: pip install 'symvqa\[photos\]'"):
        symvqa.load_perception(tiny if package == "tokenizers" else None, "coco")


def test_with_no_network_and_no_weights_the_error_says_what_to_download(tmp_path):
    command = [sys.executable, "-m", "symvqa", "run", "count(scene)", "--image", "a.jpg", "--domain", "coco"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("error: ")
    assert "hf download google/owlvit-base-patch32" in done.stderr and "--perception DIR" in done.stderr


def test_a_hub_that_cannot_be_reached_is_not_retried(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("this would retry"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            "huggingface_hub.hf_hub_url", lambda *_, **__: f"http://127.0.0.1:{deaf.getsockname()[1]}"
        )
        with pytest.raises(symvqa.InputError, match="could not be downloaded"):
            symvqa.load_perception(domain="coco")


def test_a_saved_scorer_brings_its_domain_to_a_command():
    assert chosen_domain(Namespace(perception=SHIPPED / "photographs", domain=None)).name == "gqa"
