"""The syntax and types of numbers, and the words that newer operations must leave to domains."""

from fractions import Fraction

import pytest

from symvqa import Builder, InputError, load_domain, parse

GRID = load_domain(
    {
        "attributes": {
            "digit": {"values": [1, 2, 3]},
            "row": {"values": ["1", "2"]},
            "price": {"numeric": True},
            "kind": {"values": ["sum", "max", "any", "if", "top"]},
        },
        "definitions": "def min(s) = count(s)",
    }
)


@pytest.mark.parametrize(
    "text, type, normal",
    [
        ("1 + 2 * -3.50 % (4 / 5)", "Number", "1 + 2 * -3.5 % (4 / 5)"),
        ("query(object(0), digit)", "Number", "object(0) | query(digit)"),
        ("query(object(0), row)", "Value", "object(0) | query(row)"),
        ("query(object(0), row) == row.2", "Bool", '(object(0) | query(row)) == row."2"'),
        ("query(object(0), row) *\n 1e-3", "Number", "(object(0) | query(row)) * 0.001"),
        ("select(3, left)", "Set", 'select("3", left_half)'),
        ("select(top, top_half)", "Set", "select(top, top_half)"),
        (
            "select(sum or max or any or if, object) | min",
            "Number",
            "select(sum or max or any or if, object) | count",
        ),
        ("def sum(s) = sum(s, price)\ndef given(a) = a\ngiven(sum(scene))", "Number", "scene | sum(price)"),
    ],
)
def test_types_and_normal_forms(text, type, normal):
    program = parse(text, GRID)
    assert (program.type.value, str(program)) == (type, normal) and parse(normal, GRID) == program


def test_an_open_domain_keeps_its_new_words():
    assert str(parse("all(select(farthest, left_half, left_half()), zany)", "nlvr2")) == (
        'select("farthest", "left_half", left_half()) | all("zany")'
    )


def test_the_builder_takes_a_name_as_a_word_unless_it_is_called():
    q = Builder(GRID)
    built = q.if_(
        q.select(q.sum, q.kind.max, q.object).exist(), q.scene.sum(q.price), 0.5 / q.object(0).query(q.digit)
    )
    text = "if(exist(select(sum, max, object)), sum(scene, price), 0.5 / query(object(0), digit)) * (1 / 3)"
    assert (built * Fraction(1, 3)).program() == parse(text, GRID)


@pytest.mark.parametrize(
    "text, message",
    [
        ("sum(scene, kind)", "values of `kind` are names"),
        ("same(object(0), price)", "`price` is a measurement"),
        ("query(object(0), kind) + 1", "needs a Number, but this is a Value"),
        ("if(exist(scene), query(object(0), kind), query(object(0), row))", "different kinds"),
        ("if(exist(scene), 1, scene)", "needs a Number"),
        ("select(1)", "`digit.1` or `row.1`"),
        ("query(object(0), kind) == (sum or left)", "never a region"),
        ("1" * 37, "up to 36 digits"),
    ],
)
def test_each_message(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, GRID)


@pytest.mark.parametrize(
    "tables, message",
    [
        ({"attributes": {"a": {"numeric": True, "values": [1]}}}, "beside `numeric = true`"),
        ({"attributes": {"a": {"values": [1], "exclusive": False}}}, "has one number"),
        ({"attributes": {"a": {}}}, "numeric = true"),
        ({"relations": {"r": {"symmetric": True, "converse": "s"}}}, "no `converse`"),
    ],
)
def test_a_bad_domain(tables, message):
    with pytest.raises(InputError, match=message):
        load_domain({"attributes": {"a": {"values": [1]}}} | tables)
