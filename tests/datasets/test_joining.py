import json
from argparse import Namespace

import pytest

import symvqa
from symvqa import InputError
from symvqa.cli.main import main
from symvqa.cli.subject import Subject
from symvqa.datasets.joining import check_joined, join, named_image
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.true_scenes import TrueScenes


def written(path, content):
    path.write_text(json.dumps(content))
    return str(path)


def named(*names):
    return [{"image_filename": name} for name in names]


def empty(records):
    return [record | {"objects": []} for record in records]


def index_of(folder, questions, scenes):
    asked = symvqa.read_questions(written(folder / "q.json", questions))
    return asked.scene_index(SceneFile(empty(scenes), "clevr").images).tolist()


@pytest.mark.parametrize(
    ("questions", "scenes", "index"),
    [
        ([{"image_index": 1}], [{}, {}], [1]),
        ([{"image_id": 1}, {"image_id": 0}], [{"id": 1.0}, {"id": 2.0}], [0, -1]),
        ([{"image_index": 0}], named("CLEVR_val_000002.png", "CLEVR_val_000000.png"), [1]),
        ([{"image_index": 0}], named("kitchen.png", "hall.png"), [-1]),
        ([{"image_id": 7}, {"image_id": "1"}], [{"image_id": "001"}, {"image_id": "007"}], [1, 0]),
        (named("day2/1.png", "data\\Day1\\1.JPG"), named("day1/1.png", "day3/1.png"), [-1, 0]),
        (named("day2/1.png"), named("day1/1.png", "day2/1.png"), [1]),
        (named("shot_10.30.02", "shot_10.30.01.png"), named("shot_10.30.01", "b"), [-1, 0]),
        ([{"image_id": 1}], named("shot_10.30.01.png", "b"), [-1]),
        (named("000000000139.jpg", "cat.jpg"), [{"image_id": "cat"}, {"image_id": 139}], [1, 0]),
        ([{"image": "b.png"}, {"file_name": "a.png"}], named("a.png"), [-1, 0]),
        (
            [{"image_index": 0, "split": "val"}],
            [{"image_index": 0, "split": s} for s in ("train", "Val")],
            [1],
        ),
        ([{"image_index": 0, "split": "val"}], named("CLEVR_train_000000.png"), [-1]),
        ({"info": {"split": "val"}, "questions": [{"image_index": 0}]}, [{"split": "train"}], [-1]),
        (
            [{"image_index": 1}, {"image_id": 1}],
            [{"image_index": k, "image_id": k + 1} for k in (0, 1)],
            [1, 0],
        ),
        ([{"image_id": 1}], [{"image_index": k, "image_filename": f"{k + 1}.png"} for k in (0, 1)], [0]),
    ],
)
def test_the_rule(tmp_path, questions, scenes, index):
    assert index_of(tmp_path, questions, scenes) == index


@pytest.mark.parametrize(
    ("questions", "scenes", "message"),
    [
        (named("1.png"), named("a/1.png", "b/1.png"), "`a/1.png` and `b/1.png` could both be its image"),
        (named("a/1.png", "b/1.png"), named("1.png"), "`a/1.png` and `b/1.png` could both be the image"),
        (named("a_1.png", "b_1.png"), [{"image_id": 1}], "could both be the image with image_id `1`"),
        ([{"image_id": 1}], [{"image_id": 1}] * 2, "scenes 0 and 1 are both of its image"),
        ([{"image_index": 0}], [{"id": 1}, {"id": 2}], "counts from 0, but the scenes' ids count from 1"),
    ],
)
def test_ambiguous_joins_are_refused(tmp_path, questions, scenes, message):
    with pytest.raises(InputError, match=message):
        index_of(tmp_path, questions, scenes)


def test_an_image_file_has_its_folders(tmp_path):
    keys = [(name, None) for name in ("day1/1.png", "day2/1.png", "1.png")]
    assert join(keys, [named_image(tmp_path / "day1" / "1.png")], str).tolist() == [0, -1, 0]


def test_training_is_told_when_nothing_joins():
    keys, images = [(None, "x")], [named_image("7.png")]
    with pytest.raises(InputError, match=r"image_filename `7\.png`.* the first record has image_id `x`"):
        check_joined(join(keys, images, str), keys, images, "scenes.json")


def test_saved_scenes_keep_their_keys(tmp_path):
    scenes = symvqa.read_scenes(empty([{"image_id": 9, "image_index": 0, "split": "val"}, {"id": "b"}]))
    symvqa.save_scenes(scenes, tmp_path / "s.json")
    assert symvqa.read_scenes(tmp_path / "s.json").image_names() == [
        (None, 9, "val", 0),
        (None, "b", None, None),
    ]


def test_true_scenes_join_by_the_rule():
    seen = SceneFile(empty(named("day2/1.png", "day1/1.png")), "clevr")
    assert TrueScenes(SceneFile(empty(named("day1/1.png")), "clevr"), seen).index.tolist() == [-1, 0]


def test_eval_shows_a_key_from_each_side(tmp_path, capsys):
    questions = written(
        tmp_path / "q.json", [{"image_id": "x7", "program_text": "count(scene)", "answer": 0}]
    )
    scenes = written(tmp_path / "s.json", [{"image_id": 7, "category_id": 1, "bbox": [0, 0, 1, 1]}])
    assert main(["eval", "--questions", questions, "--scenes", scenes, "--domain", "coco"]) == 2
    assert "a question has image_id `x7`, and a scene has image_id `7`" in capsys.readouterr().err


def test_an_image_without_detections_is_empty(tmp_path, capsys):
    asked = [{"image_id": id, "program_text": "exist(select(dog))", "answer": "yes"} for id in (1, 2)]
    found = [{"image_id": 1, "category_id": 16, "bbox": [0, 0, 9, 9], "score": 0.9}]
    given = ["--scenes", written(tmp_path / "s.json", found), "--domain=coco", "--numbering=from0", "--json"]
    assert main(["eval", "--questions", written(tmp_path / "q.json", asked), *given]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["count"], summary["accuracy"]) == (2, 0.5)
    assert main(["run", "count(scene)", "--image-id=2", *given]) == 0
    assert json.loads(capsys.readouterr().out)["answer"] == "0"


def test_image_id_and_picture_choose_by_the_rule(tmp_path):
    scenes = written(tmp_path / "s.json", empty(named("img_007.png", "img_008.png")))

    def chosen(**given):
        arguments = Namespace(scenes=scenes, image=None, numbering=None, **given)
        return Subject(arguments, symvqa.load_domain("clevr")).position

    assert chosen(image_id="8") == chosen(image_id="IMG_008.jpg") == chosen(picture="all/img_008.png") == 1
    assert chosen(index=1, picture="renamed.png") == 1
    for given in ({"index": 0, "picture": "img_008.png"}, {"index": 0, "picture": "img_009.png"}):
        with pytest.raises(InputError, match="another image than that of the scene"):
            chosen(**given)
    with pytest.raises(InputError, match="Choose its scene with --index"):
        chosen(picture="renamed.png")
