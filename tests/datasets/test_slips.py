"""Slips that a new user makes with another domain's words and files."""

import pytest

import symvqa
from symvqa.datasets.scene_files import SceneFile
from symvqa.language.errors import InputError


def test_an_underscore_stands_for_a_space_in_a_bare_name():
    bare = symvqa.parse("select(name.tennis_ball) | relate(left_of) | relate(next_to)", "gqa")
    assert bare == symvqa.parse('select("tennis ball") | relate(left) | relate("next to")', "gqa")
    assert str(symvqa.parse('scene | relate("next_to")', "gqa")) == 'scene | relate("next_to")'


def test_a_name_with_a_hyphen_is_not_a_subtraction():
    with pytest.raises(InputError, match='needs quotes: "t-shirt"'):
        symvqa.parse("select(t-shirt)", "gqa")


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
