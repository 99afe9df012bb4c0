"""Slips that a new user makes with another domain's words and files."""

import json
import re

import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.datasets.joining import join, named_image
from symvqa.datasets.predictions import read_predictions
from symvqa.datasets.scene_files import SceneFile
from symvqa.language.errors import InputError


def test_an_underscore_stands_for_a_space_in_a_bare_name():
    bare = symvqa.parse("select(name.tennis_ball) | relate(left_of) | relate(next_to)", "gqa")
    assert bare == symvqa.parse('select("tennis ball") | relate(left) | relate("next to")', "gqa")
    assert str(symvqa.parse('scene | relate("next_to")', "gqa")) == 'scene | relate("next_to")'


def test_a_name_with_a_hyphen_or_a_space_asks_for_quotes():
    with pytest.raises(InputError, match='needs quotes: "t-shirt"'):
        symvqa.parse("select(t-shirt)", "gqa")
    with pytest.raises(InputError, match="quotes round a name"):
        symvqa.parse("select(tennis ball)", "gqa")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"atributes": {}}, "unknown field `atributes`; did you mean `attributes`"),
        ({"attributes": {"kind": ["a"]}}, "attributes.kind: expected a table with `values`"),
        ({"attributes": {"kind": {"values": ["a"], "definitions": ""}}}, "goes at the top of the file"),
        ({"attributes": {"kind": {"values": ["a"]}}, "relations": {"on": {"box": "abve"}}}, "mean `above`"),
    ],
)
def test_a_fault_in_a_domain_names_the_fix(tables, message):
    with pytest.raises(InputError, match=message):
        symvqa.load_domain(tables)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"scenes": [{"images": [{"objects": []}] * 2}]}, "--domain nlvr2"),
        ({"7": {"objects": {}}}, "--domain gqa"),
        ({"7": {"imageId": "1"}}, "a file of questions"),
        ({"questions": []}, "a file of questions"),
    ],
)
def test_the_wrong_file_of_scenes_names_the_fix(content, message):
    with pytest.raises(InputError, match=message):
        SceneFile(content, "clevr")


def test_a_bad_word_in_a_list_is_located():
    domain = {"attributes": {"state": {"values": ["wet"], "exclusive": False}}}
    with pytest.raises(InputError, match=r"objects\[2\]: state: unknown state `dry`"):
        symvqa.read_scenes({"objects": [{"state": ["wet"]}, {"state": []}, {"state": ["dry"]}]}, domain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"identifier": "dev-1-0-0", "sentence": "A dog."}), "table of programs too"),
        ("identifier,sentence,annotation\ndev-1-0-0,A dog.,exsit", "line 2: .*`exsit`"),
        ("question_id,program\n1,select: dog", "needs GQA's column `semantic_str`"),
    ],
)
def test_questions_without_programs_name_the_cause(tmp_path, capsys, text, message):
    (tmp_path / "q").write_text(text)
    assert (
        main(["eval", "--domain=nlvr2", f"--questions={tmp_path / 'q'}", "--scenes=examples/pair.json"]) == 2
    )
    assert re.search(message, capsys.readouterr().err)


def test_an_id_may_be_an_images_name():
    images = [named_image(name) for name in ("n57.jpg", "57.jpg", "CLEVR_val_000003.png", "n9.jpg")]
    keys = [(None, number) for number in ("n57", "57", 3, "n3", "9")]
    assert join(keys, images, str).tolist() == [0, 1, 2, -1, -1]


def test_a_table_of_predictions_with_confidences(tmp_path):
    def read(text):
        (tmp_path / "p").write_text(text)
        return read_predictions(tmp_path / "p", [symvqa.read_questions(tmp_path / "q")])

    (tmp_path / "q").write_text('[{"answer": "red"}]')
    assert read("id;prediction;confidence\n0;red;0,55\n") == [[("red", 0.55)]]
    with pytest.raises(InputError, match="line 3: confidence `N/A`"):
        read("id,prediction,confidence\n\n0,red,N/A\n")
    with pytest.raises(InputError, match="no column `prediction`"):
        read("id,confidence\n0,0.5\n")


def test_half_a_character_and_an_endless_number_are_input_errors(tmp_path):
    with pytest.raises(symvqa.InputError, match="half of a character"):
        symvqa.read_scenes({"objects": [], "image_filename": "\ud800"})
    (tmp_path / "long.toml").write_text("size = " + "9" * 5000)
    with pytest.raises(symvqa.InputError, match="not valid TOML"):
        symvqa.load_domain(tmp_path / "long.toml")
