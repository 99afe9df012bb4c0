import multiprocessing

import pytest

from symvqa.training.loop import fit
from tests.training import toy


@pytest.fixture(scope="session")
def processes():
    """For children whose JAX has no devices yet. All are forked from one that has made the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["symvqa.training.loop", "matplotlib.figure"])
    return context


@pytest.fixture
def train(processes):
    """Starts `toy.command` in a process, and gives what waits for its status."""
    started = []

    def start(*arguments, **options):
        started.append(process := processes.Process(target=toy.command, args=arguments, kwargs=options))
        process.start()
        return lambda: process.join(600) or process.exitcode

    yield start
    for process in started:
        process.kill()


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The folder of the toy's whole run, in this process."""
    fit(toy.Sums(), toy.SETTINGS, folder := tmp_path_factory.mktemp("unbroken"))
    return folder
