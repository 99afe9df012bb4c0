import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

import symvqa
from symvqa.cli.entries import Words, piped, typed
from symvqa.cli.notepad import Notepad
from symvqa.cli.repl import COMMANDS


@pytest.fixture
def notepad():
    return Notepad(symvqa.load_domain())


def test_names_persist_and_can_be_redefined(notepad):
    for entry in (
        "let s = select(red)",
        "def n(x) = count(x) # how many",
        "let s = s | filter(cube)",
        "# only",
    ):
        assert notepad.enter(entry) is None
    assert str(notepad.enter("n(s)")) == "select(red) | filter(cube) | count"
    assert str(notepad.enter("def n(x) = exist(x); (s)")) == "select(red) | filter(cube)"
    assert (
        notepad.enter(" | n")
        == symvqa.parse(notepad.text())
        == symvqa.parse("exist(select(red) | filter(cube))")
    )


def test_a_redefined_name_is_listed_last(notepad):
    notepad.enter("let a = scene; let b = a; let a = b")
    assert list(notepad.names) == ["b", "a"]


def test_an_error_has_its_place_in_the_entry_and_changes_nothing(notepad):
    notepad.enter("let s = scene")
    notepad.enter("def f(x) = query(x, color)")
    with pytest.raises(symvqa.InputError, match=r"(?s)earlier input:1:18.*--> input:1:20"):
        notepad.enter("let s = the(red); (f(scene))")
    assert str(notepad.enter("s")) == "scene"


def test_completion_knows_every_kind_of_word(notepad):
    notepad.enter("let reds = select(red)")
    assert {"reds", "red", "relate", "reflective"} <= {
        completion[0] for completion in notepad.completions("scene | re")
    }
    assert [completion[0] for completion in notepad.completions("LeftM")] == ["leftmost"]
    gqa = Notepad(symvqa.load_domain("gqa"))
    assert ('"alarm clock"', 8, "name") in gqa.completions('select("alarm c')


@pytest.mark.parametrize(
    "entries",
    [
        ["count(\n\n  scene) +\n 1\n", "| f(\n)\n"],
        ["select(red\n", "count(scene)\n"],
        ["select(\n", "count(scene)\n", ":help\n", "1 +\n"],
    ],
)
def test_piped_lines_are_grouped_and_an_open_bracket_swallows_nothing(entries):
    assert list(piped("".join(entries).splitlines(keepends=True))) == entries


def test_typing_goes_on_until_an_entry_is_whole_and_survives_ctrl_c(notepad):
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text("count(\rscene)\rdropped\x03count(\r\r:help\r\x04")
        assert list(typed(Words(notepad, COMMANDS))) == ["count(\nscene)", "count(\n", ":help"]
