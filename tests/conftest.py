import gc
import os
import runpy
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

import jaxtyping
import pytest
from hypothesis import HealthCheck, settings

from symvqa.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"

# Most of the suite's time is compiling, for arrays that are too small for optimised code to pay.
# The environment takes these settings to the processes that tests start, too.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    )
# The annotated shapes of the code that takes only JAX's arrays are checked whenever it is traced.
TRACED = {
    "symvqa.exact": "scan",
    "symvqa.vector": "algebra baselines.kernels beliefs kernels logarithms loops machine step tables xla",
    "symvqa.models": "concepts parser.layers parser.network parser.search reasoner.counting reasoner.weights",
    "symvqa.models.perception": "colorimeter describer detector inspector layers network",
}
jaxtyping.install_import_hook(
    [f"{package}.{name}" for package, names in TRACED.items() for name in names.split()], "beartype.beartype"
)
# Tracing makes many objects and few cycles.
gc.set_threshold(200_000, 20, 100)

LONGEST = ("executor/test_gradients", "executor/test_properties", "perception/", "reasoner/", "test_")
"""Files that start first, so that no worker is left alone with one at the end."""

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    if not DATA.is_dir():
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI needs the public data in {DATA}")
        pytest.skip("the public data is absent")
    return DATA


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(tuple(f"tests/{name}" for name in LONGEST)))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The workers and their processes share caches of the test run's own, and leave the user's alone."""
    import jax

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    # Downloaded models stay where they are.
    os.environ.setdefault(
        "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "huggingface")
    )
    os.environ["XDG_CACHE_HOME"] = str(folder)
    for name, value in (
        ("compilation_cache_dir", str(folder / "symvqa")),
        ("persistent_cache_min_compile_time_secs", 0.1),
    ):
        os.environ.setdefault(f"JAX_{name.upper()}", str(value))
        jax.config.update(f"jax_{name}", type(value)(os.environ[f"JAX_{name.upper()}"]))


@pytest.fixture(scope="module")
def optimised():
    """For tests that run their code for longer than it takes to compile."""
    import jax

    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a line of the manual in this process, beside a link to the examples, and gives its output."""
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")

    def run(line, statuses=(0,)):
        command, *arguments = shlex.split(line)
        if command == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            monkeypatch.syspath_prepend(Path(arguments[0]).resolve().parent)
            runpy.run_path(arguments[0], run_name="__main__")
        else:
            assert command == "symvqa" and main(arguments) in statuses
        return capsys.readouterr().out

    return run
