"""Operations and semantics that users add from their own code."""

import jax.numpy as jnp
import numpy as np
import pytest

import symvqa
from symvqa import InputError
from symvqa.evaluation.enumeration import true_outcome, worlds
from symvqa.vector.algebra import Chance, Fuzzy

ATTRIBUTES = {"state": {"values": ["clean", "rusty"]}}


def domain(definitions):
    return symvqa.load_domain({"name": "bench", "definitions": definitions, "attributes": ATTRIBUTES})


def test_the_checker_printer_builder_and_reference_follow_a_definition():
    bench = domain("def exactly(s, n) = count(s) == n\ndef one(c) = select(c) | exactly(1)")
    program, q = symvqa.parse("one(rusty)", bench), symvqa.Builder(bench)
    assert program == symvqa.parse(str(program), bench) == q.one(q.rusty).program()
    scene = symvqa.Scenes.from_probabilities({"state": [[0.1, 0.9], [0.2, 0.8]]}, domain=bench)
    assert true_outcome(program, list(worlds(scene))).distribution["yes"] == pytest.approx(0.26)
    with pytest.raises(InputError, match=r"(?s)`count` needs a Set.*bench: definitions:1.*in this call"):
        symvqa.parse("exactly(rusty, 1)", bench)
    with pytest.raises(InputError, match="unknown operation `one`"):
        symvqa.parse("one(rusty)", domain(""))


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        ("let all_of_it = scene", "are all `def`s"),
        ("def worn(s) = filter(s, rusti)", "did you mean `rusty`"),
        ("def count(s) = s", "built-in operation"),
    ],
)
def test_a_faulty_definition_names_its_place(definitions, message):
    with pytest.raises(InputError, match=message) as error:
        symvqa.parse("scene", domain(definitions))
    assert "bench: definitions:1:" in str(error.value)


@pytest.mark.parametrize("objects", [1, 3])
def test_a_t_norm_reaches_every_object(objects):
    yes = 1 - 0.3 * jnp.eye(objects)
    algebra, chances = Fuzzy(jnp.minimum), Chance(yes, 1 - yes)
    np.testing.assert_allclose(algebra.all(chances).yes, 0.7)
    np.testing.assert_allclose(algebra.any(~chances).yes, 0.3, atol=1e-6)
