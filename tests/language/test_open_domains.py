"""Programs that bring words of their own."""

import pytest

from symvqa import Builder, InputError, load_domain, parse
from symvqa.language.domain import Attribute
from symvqa.language.opening import unlisted_words, with_words
from symvqa.language.program import over_one_domain

ZOO = {
    "name": "zoo",
    "open": {"names": "kind", "concepts": "state"},
    "attributes": {
        "kind": {"values": ["elephant", "dog"], "hypernyms": {"animal": ["elephant", "dog"]}},
        "state": {"values": ["wet"], "exclusive": False},
    },
    "relations": {"near": {}},
}


def gained(domain):
    kinds, states = (domain.find(Attribute, name).values for name in ("kind", "state"))
    return (
        " ".join(kinds[2:]),
        " ".join(states[1:]),
        " ".join(relation.name for relation in domain.relations[1:-1]),
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("select(gizmo) | filter(zany) | relate(inverse(holding))", ("gizmo", "zany", "holding")),
        ("select(gizmo, zany) | filter(gizmo or wet)", ("gizmo", "zany", "")),
        ("select(gizmo or widget)", ("gizmo widget", "", "")),
        ("select(wombat) | filter(wet) | filter(animal)", ("", "wombat", "")),
        ("select(bear)", ("bear", "", "")),
        ("select(not zany)", ("", "zany", "")),
        ("select(state.zany) | filter(kind.gizmo)", ("gizmo", "zany", "")),
        ('select("dgo") | filter("near") | relate("dog")', ("dgo", "near", "dog")),
        ("query(the(wet), kind) == gizmo", ("gizmo", "", "")),
        ("let c = gizmo\ndef f(s) = where(s, x => verify(x, zany))\nf(select(c))", ("gizmo", "zany", "")),
        ("select(dog) | relate(near)", ("", "", "")),
    ],
)
def test_new_words_extend_the_domain(text, words):
    program, zoo = parse(text, ZOO), load_domain(ZOO)
    assert gained(program.domain) == words
    assert parse(str(program), program.domain) == program
    assert set(unlisted_words(program.over(zoo).root, zoo)) == set(" ".join(words).split())
    assert program.over(zoo).over(program.domain) == program


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select(dgo)", "did you mean `dog`.*needs quotes"),
        ("query(the(wet), kind) == dgo", "did you mean `dog`"),
        ("select(elefant)", "did you mean `elephant`"),
        ("def f(s) = relate(s, naer)\nf(scene)", "did you mean `near`"),
        ("scene | filter(near)", "use `relate`"),
        ("count(gizmo)", "unknown name `gizmo`"),
        ("query(the(dog), gizmo)", "unknown attribute `gizmo`"),
    ],
)
def test_a_slip_is_no_new_word(text, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        parse(text, ZOO)


def test_a_word_takes_the_meaning_that_the_other_domain_has_for_it():
    scenes = with_words(ZOO, {"kind": ["aardvark", "gizmo"]}, ["behind", "holding"])
    text = "select(dog) | relate(holding) | filter(gizmo) | pick | query(kind)"
    assert parse(text, ZOO).over(scenes) == parse(text, scenes)
    with pytest.raises(InputError, match="over the domain `zoo`, not `clevr`"):
        parse(text, ZOO).over(load_domain("clevr"))


def test_programs_that_were_read_apart_share_one_domain():
    q = Builder(ZOO)
    programs = [parse("select(gizmo)", ZOO), q.scene.filter(q.zany).relate("holding").program()]
    first, second = over_one_domain(programs, load_domain(ZOO))
    assert first.domain is second.domain
    assert gained(first.domain) == ("gizmo", "zany", "holding")


def test_gqa_is_open():
    assert str(parse("select(gizmo) | filter(zany, red)", "gqa")) == 'select("gizmo") | filter("zany", red)'


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"open": {"concepts": "kind"}}, "open: .*exclusive = false"),
        ({"open": {"concepts": "stat"}}, "open: .*did you mean `state`"),
        ({"images": "state"}, "images: an object is in one image"),
        ({"attributes": {"kind": {"values": []}}}, "`values` is empty"),
    ],
)
def test_a_bad_declaration(change, message):
    with pytest.raises(InputError, match=message):
        load_domain(ZOO | change)
