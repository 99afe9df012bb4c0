"""Parsing, printing and building."""

import re

import pytest
from hypothesis import given, settings

import symvqa
from symvqa import load_domain, parse
from symvqa.language.frontend.checker import prelude
from tests import toys


@settings(max_examples=300)
@given(toys.programs())
def test_printing_then_parsing_gives_the_same_program(program):
    assert parse(str(program), toys.TOYS) == program


@pytest.mark.parametrize("name", prelude())
def test_a_normal_form_has_the_preludes_names(name):
    given = {"c": "red", "s": "scene", "o": "object(0)", "a": "object(0)", "b": "object(1)"}
    given |= {"r": "front", "attribute": "color"}
    arguments = ", ".join(given[parameter.word] for parameter in prelude()[name].definition.parameters)
    program = parse(f"{name}({arguments})")
    assert name in re.findall(r"\w+", str(program)) and parse(str(program)) == program


def test_a_normal_form_has_no_name_that_its_domain_redefines():
    domain = load_domain({**load_domain().tables, "definitions": "def the(c) = select(c) | pick"})
    assert str(parse("count(select(red)) > count(unique(select(red)))", domain)) == (
        "(select(red) | count) > (select(red) | unique | count)"
    )


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("scene | filter(red) | count", "count(filter(scene, red))"),
        ("\ufeffSELECT(Red)\r\n  | COUNT # how many\r\n", "select(red) | count"),
        ("count(select(\nred,\ncube)) >\n 1", "count(select(red, cube)) > 1"),
        ("select(big, shiny, ball, grey)", "select(large, metal, sphere, gray)"),
        ("select(tiny, matte, block, gold or silver)", "select(small, rubber, cube, yellow or gray)"),
        ('select("red", color.blue)', "select(red, blue)"),
        ('let red = blue; select(red, "red")', "select(blue, red)"),
        ("select(not red and cube or blue)", "select(((not red) and cube) or blue)"),
        ("not count(scene) + 1 > 2 and exist(scene)", "(not ((count(scene) + 1) > 2)) and exist(scene)"),
        ("1 - 2 - scene | count", "(1 - 2) - count(scene)"),
        (
            "def f(c, r, a) = the(c) | relate(r) | same(a)\nf(red, left, size)",
            "the(red) | relate(left) | same(size)",
        ),
        ("where(scene, a => verify(a, red))", "where(scene, b => verify(b, red))"),
        ("leftmost(scene)", "most(scene, left)"),
    ],
)
def test_spellings_of_one_program(text, same):
    assert parse(text) == parse(same)


def test_programs_can_be_built_without_strings():
    q = symvqa.Builder("clevr")
    built = q.scene.where(lambda x: x.same(q.color).filter(q.cube | ~q.large).count() >= 2).exist()
    assert built.program() == parse(
        "exist(where(scene, x => count(same(x, color) | filter(cube or not large)) >= 2))"
    )
    with pytest.raises(symvqa.InputError, match="needs an Object, but this is a Set"):
        q.select(q.red).query(q.size)
    with pytest.raises(symvqa.InputError, match="write `&`"):
        bool(q.scene.exist())


def test_a_long_flat_program_is_not_nesting():
    program = parse("scene" + " | unique | relate(left)" * 2000)
    assert len(program.steps) == 4001
    assert parse(str(program)) == program
