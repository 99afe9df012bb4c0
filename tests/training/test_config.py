import json

import pytest

from symvqa import InputError
from symvqa.training.config import read_config
from symvqa.training.records import check_folder, prepare_folder

START = 'model = "perception"\nsteps = 5\n'
DATA = '[[data]]\nfolder = "set"\n'


def test_paths_are_relative_to_the_config_however_it_is_saved(tmp_path):
    text = (START + 'domain = "pets.toml"\n' + DATA).replace("steps", "Steps").replace("\n", "\r\n")
    (tmp_path / "a.toml").write_bytes(text.encode("utf-8-sig"))
    config = read_config(tmp_path / "a.toml")
    assert (config.steps, config.data[0].folder, config.domain) == (
        5,
        tmp_path / "set",
        str(tmp_path / "pets.toml"),
    )


def test_windows_paths_read_on_any_system(tmp_path):
    (tmp_path / "a.toml").write_text(START + r"data = [{ folder = '.\my\set\', images = 'images\train' }]")
    [source] = read_config(tmp_path / "a.toml").data
    assert source.folder / source.images == tmp_path / "my/set/images/train"


def test_a_setting_that_is_newer_than_a_run_counts_as_its_default(tmp_path):
    (tmp_path / "a.toml").write_text(START + DATA)
    prepare_folder(out := tmp_path / "run", config := read_config(tmp_path / "a.toml"))
    saved = json.loads((out / "run.json").read_text())
    del saved["augmentation"]["foreign"], saved["data"][0]["limit"], saved["seed"]
    (out / "run.json").write_text(json.dumps(saved))
    check_folder(out, config, resume=True)
    (tmp_path / "a.toml").write_text(START + DATA + "limit = 3")
    with pytest.raises(InputError, match="another `data`"):
        check_folder(out, read_config(tmp_path / "a.toml"), resume=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "stpes = 3\n" + DATA, "unknown field `stpes`.*did you mean `steps`"),
        (START + DATA + "[optimizer]\nlearning_rat = 1", "`optimizer`; did you mean `learning_rate`"),
        (START + DATA + "[optimizer]\nlearning_rate = nan", "optimizer.learning_rate"),
        (START + DATA + "[network]\nwidth = 100", "multiple of 32.*network.width"),
        (START + DATA + "[objectives]\nlabels = 0", "has to be above 0"),
        (START + DATA + "share = 1\n" + DATA, "every .* a `share`, or none"),
        (START + "batch = 'many'\n" + DATA, "Expected `int`.*`batch`"),
        (START, "missing required field `data`"),
        ("steps = 5", "needs a line such as model"),
        (START + DATA + "[optimizer]\nlr = 1", "expected one of: learning_rate, warmup"),
        (START + "warmup = 0.1\n" + DATA, "did you mean `warmup` in `optimizer`"),
        (
            START + "[[generate]]\nquestions_per_scene = 3\n" + DATA,
            "`per_scene` in `generate.question_options`",
        ),
        (START + "start = 'C:\\run'\n" + DATA, "a path on Windows"),
        ("model = \u201cperception\u201d", "found a left double quotation mark"),
        ('model = "preception"', "did you mean `perception`"),
        (START + '[[data]]\nfolder = "my\\set"', "not valid TOML.*write a path with /"),
        (START + '[[data]]\nfolder = "my\\train"', "control character.*write a path with /"),
        ("model = perception", "not valid TOML"),
    ],
)
def test_a_bad_config_names_the_cause(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=f"a.toml: .*{message}"):
        read_config(tmp_path / "a.toml")
