"""A data set arrives whole or not at all, and files that symvqa did not write are never lost."""

import errno
import itertools
import json
import shutil
from pathlib import Path

import pytest

from symvqa.language.errors import InputError
from symvqa.synthetic import dataset, generate
from symvqa.synthetic.scenes import sample_scene

GUESTS = ("notes.txt", "images/.DS_Store", "images/CLEVR_train_000900.png", "masks/mine/a.png")


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def before_scene(monkeypatch, number, action):
    def sample(seed, index, options):
        if index == number:
            action()
        return sample_scene(seed, index, options)

    monkeypatch.setattr(dataset, "sample_scene", sample)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    out = generate(tmp_path_factory.mktemp("original"), 3, images=True).out
    for name in GUESTS:
        put(out / name)
    return out


@pytest.fixture
def out(original, tmp_path):
    """A data set with pictures, and some files of the user's."""
    return shutil.copytree(original, tmp_path / "data")


def test_a_new_folder_appears_only_when_it_is_whole(tmp_path, monkeypatch):
    out, seen = tmp_path / "deep" / "dätä set", []
    before_scene(monkeypatch, 2, lambda: seen.append(out.exists()))
    generate(out, 3)
    assert seen == [False]
    assert list(out.parent.iterdir()) == [out]
    assert out.stat().st_mode == out.parent.stat().st_mode


def test_a_data_set_is_not_replaced_unless_asked(out, original):
    with pytest.raises(InputError, match=r"already holds a data set.*--overwrite"):
        generate(out, 1)
    assert contents(out) == contents(original)


@pytest.mark.parametrize("images", [False, True])
def test_overwrite_replaces_our_files_and_keeps_the_rest(out, tmp_path, images):
    fresh = generate(tmp_path / "fresh", 2, seed=1, images=images).out
    for name in GUESTS:
        put(fresh / name)
    generate(out, 2, seed=1, images=images, overwrite=True)
    assert contents(out) == contents(fresh)


def test_overwrite_works_when_one_json_file_is_gone(out):
    (out / "scenes.json").unlink()
    generate(out, 1, overwrite=True)
    assert not (out / "images/CLEVR_train_000000.png").exists()


def test_a_folder_with_other_files_takes_a_data_set(tmp_path, monkeypatch):
    put(tmp_path / "images/cat.png")
    monkeypatch.chdir(tmp_path)
    generate(".", 1)
    assert contents(Path.cwd()).keys() == {"images", "images/cat.png", "scenes.json", "questions.json"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scenes.json", '{"info":{"split":"val","version":"1.0"},"scenes":[\n]}'),
        ("questions.json", ""),
        ("scenes.json/inside", "mine"),
        ("images", "mine"),
        ("images/CLEVR_train_000000.png", "mine"),
    ],
)
def test_other_peoples_files_are_never_replaced(tmp_path, name, text):
    put(tmp_path / name, text)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="never replaced"):
        generate(tmp_path, 1, images=True, overwrite=True)
    assert contents(tmp_path) == before


def test_a_later_format_is_not_replaced(out):
    path = out / "scenes.json"
    path.write_text(path.read_text().replace('"format_version":1', '"format_version":2'))
    with pytest.raises(InputError, match="this version of symvqa"):
        generate(out, 1, overwrite=True)


def test_links_are_followed_to_the_folder_but_never_replaced(out, tmp_path):
    (link := tmp_path / "link").symlink_to(out)
    assert generate(link, 1, overwrite=True).out == out == link.resolve()
    (out / "images").rename(tmp_path / "elsewhere")
    (out / "images").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="never replaced"):
        generate(out, 1, overwrite=True)


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt/data"])
def test_a_file_is_not_a_folder(out, name):
    with pytest.raises(InputError, match=r"notes\.txt is a file"):
        generate(out / name, 1, overwrite=True)


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("name", ["data", "new"])
def test_a_failed_run_changes_nothing(out, tmp_path, monkeypatch, error, name):
    def fail():
        raise error(errno.ENOSPC, "No space left on device")

    before = contents(tmp_path)
    before_scene(monkeypatch, 2, fail)
    with pytest.raises(error) as raised:
        generate(tmp_path / name, 5, overwrite=True)
    assert error is KeyboardInterrupt or raised.value.filename == str(tmp_path / name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("step", range(11))
def test_an_interruption_after_any_rename_is_undone(out, original, monkeypatch, step):
    rename, calls = Path.rename, itertools.count()

    def interrupted(source, target):
        rename(source, target)
        if (out / "scenes.json").exists():
            assert (out / "questions.json").exists()
        if next(calls) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        generate(out, 1, seed=1, images=True, overwrite=True)
    assert contents(out) == contents(original)


def test_a_data_set_that_arrives_during_the_run_is_kept(tmp_path, monkeypatch):
    before_scene(monkeypatch, 1, lambda: generate(tmp_path / "data", 1, seed=9))
    with pytest.raises(InputError, match="already holds"):
        generate(tmp_path / "data", 2)
    assert json.loads((tmp_path / "data/scenes.json").read_text())["info"]["seed"] == 9
    assert len(contents(tmp_path)) == 3
