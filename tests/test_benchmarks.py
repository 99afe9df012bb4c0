import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest

from benchmarks import command_line, public_data
from benchmarks.shipped.train import NEEDS, write_config
from symvqa.training.config import read_config

FOLDER = command_line.ROOT / "benchmarks"
BENCHMARKS = [
    f"{path.parent.name}.{path.stem}"
    for path in sorted(FOLDER.glob("*/*.py"))
    if '"__main__"' in path.read_text("utf-8") and path.stem != "photographs_torch"
]
SELF_CONTAINED = {
    *("data.generation", "data.questions", "data.rendering", "tasks.peers"),
    *("executor.fuzz", "executor.interfaces", "executor.operations"),
    *("learning.ablation", "learning.cogent", "learning.robustness", "learning.vehicles"),
    *("learning.training_devices", "learning.training_speed"),
}


class Started(Exception):
    pass


@pytest.fixture
def start(monkeypatch):
    """Runs a benchmark as far as its line of hardware, without the peers that it compares with."""

    def hardware():
        raise Started

    def start(name, *arguments):
        monkeypatch.setattr(
            sys, "argv", [name, *["parser"] * (name == "shipped.train"), *map(str, arguments)]
        )
        for peer in {
            "tasks.peers": ["torch"],
            "photographs.photographs_backbones": ["torch", "transformers"],
        }.get(name, ()):
            monkeypatch.setitem(sys.modules, peer, ModuleType(peer))
        runpy.run_path(str(FOLDER / f"{name.replace('.', '/')}.py"), run_name="__main__")

    monkeypatch.setattr(command_line, "hardware", hardware)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return start


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_takes_data_and_says_what_it_lacks(name, start, tmp_path, capsys):
    for arguments, message in (((), "give --data DIR"), (("--data", tmp_path), "lacks these files")):
        with pytest.raises(Started if name in SELF_CONTAINED else SystemExit) as stopped:
            start(name, *arguments)
        if name not in SELF_CONTAINED:
            printed = capsys.readouterr().err
            assert stopped.value.code == 2 and message in printed and "https://" in printed


@pytest.mark.parametrize("name", sorted(set(BENCHMARKS) - SELF_CONTAINED))
def test_a_benchmark_starts_on_the_data(name, start, data):
    with pytest.raises(Started):
        start(name, "--data", data)


def test_a_file_has_the_source_of_its_nearest_folder():
    assert "DAQUAR" in public_data.described(["gqa/train/daquar_questions.txt"])
    assert "gqa/train/images: NOT public" in public_data.described(["gqa/train/images"])


def test_a_missing_package_is_named(capsys):
    with pytest.raises(SystemExit), command_line.installed("a-peer"):
        import a_peer  # noqa: F401
    assert "pip install a-peer" in capsys.readouterr().err


@pytest.mark.parametrize("name", [*NEEDS, "perception-inspector"])
def test_the_configs_of_the_shipped_weights_are_sound(name, tmp_path):
    config = read_config(write_config(name, tmp_path / "data", tmp_path))
    paths = [
        path
        for table in config.data
        for key in table.__struct_fields__
        if isinstance(path := getattr(table, key), Path)
    ]
    assert all(path.exists() for path in paths if path.is_relative_to(FOLDER))
    read = [path.relative_to(tmp_path / "data").as_posix() for path in paths if path.is_relative_to(tmp_path)]
    needs = NEEDS[name.removesuffix("-inspector")]
    assert read and all(any(need.startswith(file) for need in needs) for file in read)
