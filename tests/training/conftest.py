import multiprocessing

import pytest

from symvqa.training.loop import fit
from tests.training import toy


@pytest.fixture
def child():
    """Starts a function in a process whose JAX has no devices yet, and gives what waits for its status."""
    context, started = multiprocessing.get_context("forkserver"), []
    # Imports are most of the cost of a process, so all are forked from one that has made them.
    context.set_forkserver_preload(["symvqa.training.loop", "matplotlib.figure"])

    def start(function, *arguments, **options):
        started.append(process := context.Process(target=function, args=arguments, kwargs=options))
        process.start()
        return lambda: process.join(600) or process.exitcode

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def train(child):
    return lambda *arguments, **options: child(toy.command, *arguments, **options)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The folder of the toy's whole run, in this process."""
    fit(toy.Sums(), toy.SETTINGS, folder := tmp_path_factory.mktemp("unbroken"))
    return folder
