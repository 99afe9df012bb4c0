import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from symvqa import InputError
from symvqa.synthetic import QuestionOptions, SceneOptions, generate
from symvqa.training import train
from symvqa.training.config import read_config
from symvqa.training.data_files import data_paths, prepare_data
from symvqa.training.records import check_folder, prepare_folder

ROOT = Path(__file__).parents[2]
PARSER = """
model = "parser"
steps = 2
network = { width = 16, layers = 1 }
data = [{ questions = "made/small/questions.json" }]
"""
GENERATE = """
[[generate]]
out = "made/small"
scenes = 4
seed = 3
scene_options = { max_objects = 5 }
question_options = { per_scene = 2, length = "short" }
"""


@pytest.fixture
def config(tmp_path):
    def config(text):
        (tmp_path / "a.toml").write_text(text)
        return read_config(tmp_path / "a.toml")

    return config


@pytest.mark.parametrize("path", sorted((ROOT / "recipes").iterdir()), ids=lambda path: path.name)
def test_a_recipe_needs_only_the_checkout_and_what_it_generates(path):
    recipe = read_config(path)
    made = [request.out for request in recipe.generate]
    assert all(out.is_relative_to(ROOT.resolve() / "build") for out in made)
    assert all(any(file.is_relative_to(out) for out in made) for file in data_paths(recipe))
    others = [value for key in recipe.__struct_fields__ if isinstance(value := getattr(recipe, key), Path)]
    assert all(other.is_file() and other.parent == path.resolve().parent for other in others)
    assert f"\n# symvqa train recipes/{path.name} --out " in path.read_text()


def test_training_generates_its_data_once(config, tmp_path, capsys):
    config(PARSER + GENERATE)
    assert train(tmp_path / "a.toml", tmp_path / "run", progress=True)["step"] == 2
    assert "generating 4 scenes in" in capsys.readouterr().err
    train(tmp_path / "a.toml", tmp_path / "run", resume=True, progress=True)
    assert "generating" not in capsys.readouterr().err
    options = {
        "scene_options": SceneOptions(max_objects=5),
        "question_options": QuestionOptions(per_scene=2, length="short"),
    }
    generate(tmp_path / "same", 4, seed=3, **options)
    assert (tmp_path / "same/questions.json").read_bytes() == (
        tmp_path / "made/small/questions.json"
    ).read_bytes()


def test_runs_that_start_together_share_one_data_set(config, capsys):
    settings = config(PARSER + GENERATE)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: prepare_data(settings, progress=True), range(3)))
    assert capsys.readouterr().err.count("generating") == 1


def test_the_parser_of_a_joint_run_gets_its_data_too(config, tmp_path):
    (tmp_path / "parser.toml").write_text(PARSER + GENERATE)
    data = 'data = [{ questions = "made/small/questions.json", scenes = "made/small/scenes.json" }]'
    prepare_data(config(f'model = "joint"\nsteps = 2\nparser = "parser.toml"\n{data}'))
    assert (tmp_path / "made/small/scenes.json").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("scenes = 4", "scenes = 5"), "`scenes` is 4, not 5"),
        (("max_objects = 5", "cogent = 'A'"), '`max_objects` is 5, not 10; its `cogent` is unset, not "A"'),
        (("seed = 3", "seed = 3\nimages = true"), "`images` is false, not true. Remove"),
        (("per_scene = 2", "per_scene = 3"), "`per_scene` is 2, not 3"),
    ],
)
def test_a_folder_from_another_request_is_kept_and_refused(config, tmp_path, change, message):
    prepare_data(config(PARSER + GENERATE))
    before = (tmp_path / "made/small/scenes.json").read_bytes()
    with pytest.raises(InputError, match=message):
        prepare_data(config(PARSER + GENERATE.replace(*change)))
    assert (tmp_path / "made/small/scenes.json").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("max_objects", "max_object"), "did you mean `max_objects`"),
        (("max_objects = 5", "max_objects = 50"), "50 objects do not fit"),
        (("seed = 3", "image_size = [96, 64]"), "without `images = true`"),
        (("[[generate]]", "[generate]"), "with two brackets"),
        (('out = "made/small"', 'out = "other"'), r"relative to the config's folder.*\[\[generate\]\]"),
    ],
)
def test_a_bad_request_makes_nothing(config, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        prepare_data(config(PARSER + GENERATE.replace(*change)))
    assert [path.name for path in tmp_path.iterdir()] == ["a.toml"]


def test_a_run_that_began_without_the_table_resumes_with_it(config, tmp_path):
    prepare_folder(out := tmp_path / "run", config(PARSER))
    saved = json.loads((out / "run.json").read_text())
    del saved["generate"]
    (out / "run.json").write_text(json.dumps(saved))
    check_folder(out, config(PARSER + GENERATE), resume=True)
    with pytest.raises(InputError, match="another `steps`"):
        check_folder(out, config(PARSER.replace("steps = 2", "steps = 3") + GENERATE), resume=True)
