import pytest

from symvqa import InputError, load_domain, pack, parse

FRUIT = {
    "attributes": {"color": {"values": ["orange", "red"]}, "fruit": {"values": ["orange", "star fruit"]}}
}


def test_an_error_shows_the_place_the_types_and_the_fix():
    with pytest.raises(InputError) as caught:
        parse("let s = scene\nselect(red, cube) | query(size)", name="question.svq")
    assert str(caught.value).splitlines() == [
        "`query` needs an Object, but this is a Set",
        "  --> question.svq:2:1",
        "   | select(red, cube) | query(size)",
        "   | ^^^^^^^^^^^^^^^^^",
        'help: add `| unique` ("the") or `| pick` (any one of them)',
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select(rde)", "unknown concept `rde`.*did you mean `red`"),
        ("cont(scene)", "unknown operation `cont`.*did you mean `count`"),
        ("scene | filter", "takes at least 2 arguments, but has 1"),
        ("scene | filter(front)", "use `relate`"),
        ("1 < 2 < 3", "do not chain"),
        ("count(scene", r"expected `\)`"),
        ("exist(scene) & exist(scene)", "write `and`"),
        ("# nothing", "asks nothing"),
        ("red", "cannot be just a concept"),
        ("def f(x) = f(x)\nscene", "cannot call itself"),
        ("def f(x) = query(x, color)\nf(scene)", "program:1:18.*in this call.*program:2:1"),
        ("query(the(red), shape) == red", "a color is never equal to a shape"),
        ("where(scene, x => count(scene))", "expected a Bool"),
        ("which(a: exist(scene), a: no(scene))", "given twice"),
    ],
)
def test_each_message(text, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        parse(text)


def doubling(call):
    lines = [f"def f{n + 1}(s) = {call.format(f'f{n}')}" for n in range(60)]
    return "\n".join(["def f0(s) = relate(s, left)", *lines, "f60(scene)"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling("{0}({0}(s))"), "more than 4,096 operations"),
        (doubling("union({0}(s), {0}(s))"), "more than 4,096 operations"),
        ("scene" + " | filter(red)" * 5000, "more than 4,096 operations"),
        ("(" * 201 + "scene" + ")" * 201, "nested"),
        ("not " * 20_000 + "exist(scene)", "nested"),
        ("scene" + " " * 250_000, "longer than 250,000 characters"),
        ("9" * 5000, "numbers go up to"),
        (" + ".join(["count(scene)"] * 129), "more than 128 counts"),
    ],
    ids=range(8),
)
def test_limits_refuse(text, message):
    with pytest.raises(InputError, match=message):
        pack(text, semantics="meanfield")


def test_a_name_with_several_meanings_lists_them():
    with pytest.raises(InputError, match=r"`color\.orange` or `fruit\.orange`"):
        parse("select(orange)", FRUIT)
    assert str(parse('select(fruit.orange or "Star Fruit")', FRUIT)) == 'select(fruit.orange or "star fruit")'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[attributes.a", "not valid TOML"),
        ("name = 'x'", "declares no attribute"),
        ("[attributes.a]\nvalue = ['x']", r"attributes\.a: .*unknown field `value`"),
        ("[attributes.a]\nvalues = ['x', 'X']", "`x` is declared twice"),
        ("[attributes.a]\nvalues = ['x']\nhypernyms = {p = ['q'], q = ['p']}", "cover each other"),
        ("[attributes.a]\nvalues = ['x']\n[synonyms]\ny = ['z']", r"synonyms\.y: unknown name"),
    ],
)
def test_a_bad_domain_names_the_file_and_the_table(tmp_path, text, message):
    path = tmp_path / "own.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=f"own.toml: .*{message}"):
        load_domain(path)
