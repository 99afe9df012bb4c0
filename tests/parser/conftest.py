import jax
import pytest

import symvqa

FARM = """
name = "farm"
[attributes.color]
values = ["white", "black", "orange"]
[attributes.kind]
values = ["cow", "sheep dog", "pony", "orange"]
[relations.west]
converse = "east"
"""


@pytest.fixture(scope="session")
def farm_file(tmp_path_factory):
    """A domain with a name of two words, and one with two meanings."""
    path = tmp_path_factory.mktemp("farm") / "farm.toml"
    path.write_text(FARM)
    return path


@pytest.fixture(scope="session")
def farm(farm_file):
    return symvqa.load_domain(farm_file)


@pytest.fixture(scope="module", autouse=True)
def _quick_compiles():
    """These tests spend their time compiling, not running."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
