"""Recolouring, in a domain where colour also decides ripeness and which of two things is brighter."""

import jax
import numpy as np
import pytest

import symvqa
from symvqa.training.config import read_config
from symvqa.training.perception.augmentation import augmenter
from symvqa.training.perception.config import Augmentation
from symvqa.training.perception.data import ImageBatch
from symvqa.training.perception.labels import no_labels
from symvqa.training.questions import Asked

DOMAIN = """
[attributes.ripeness]
values = ["green", "ripe"]
order = { less = "greener", more = "riper" }
[attributes.fruit]
values = ["apple", "pear"]
[relations.above]
[relations.brighter]
converse = "darker"
"""
ONLY = {"jitter": 0, "reframe": 0, "corrupt": 0, "foreign": 0, "recolor": 0.5}
COUNT, BARE = 400, 20
RED, GRAY = (200, 40, 40), (90, 90, 90)


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    path = tmp_path_factory.mktemp("fruit") / "fruit.toml"
    path.write_text(DOMAIN)
    return symvqa.load_domain(path)


@pytest.fixture(scope="module")
def batches(domain):
    """Before and after. Each image is red above gray, and the first few have no scene."""
    images = np.tile(np.array([[RED], [GRAY]], np.uint8), (COUNT, 1, 16, 1))
    labels = no_labels(COUNT, domain, 2)
    labels.known[BARE:] = True
    asked = Asked(None, np.zeros(COUNT + 1, int), np.arange(-1, COUNT))
    batch = ImageBatch(images, labels, asked, *np.ones((2, COUNT), bool))
    shares = Augmentation(**ONLY, colored=("Riper", "darker"), colorblind=("fruit",))
    return batch, jax.device_get(jax.jit(augmenter(shares, 0, domain))(batch, 7))


def test_an_image_teaches_only_what_its_colours_allow(batches):
    before, after = batches
    changed = (after.images != before.images).any((1, 2, 3))
    assert not changed[:BARE].any() and 0.4 < changed[BARE:].mean() < 0.6
    ripeness, fruit, _, above, brighter, _ = after.labels.known[BARE:].T
    assert (ripeness == ~changed[BARE:]).all() and (brighter == ripeness).all()
    assert (fruit == changed[BARE:]).all() and above.all()
    assert after.asked.image.tolist() == [-1, *np.where(changed, -1, np.arange(COUNT))]


def test_red_becomes_every_hue_and_gray(batches):
    before, after = batches
    reds = after.images[(after.images != before.images).any((1, 2, 3)), 0].reshape(-1, 3)
    spread = np.ptp(reds, axis=1)
    hues = np.unique(reds[spread > 60].argsort(1), axis=0, return_counts=True)[1]
    assert len(hues) == 6 and hues.min() > 0.1 * hues.sum()
    assert 0.15 < (spread == 0).mean() < 0.35 and reds[spread == 0].std() > 15
    assert (after.images[:, 1] == GRAY).all()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({}, "`colored` in .*unknown attribute or relation `color`; expected one of: .*ripeness"),
        ({"colored": (), "colorblind": ("friut",)}, "`colorblind` in .*did you mean `fruit`"),
        ({"colored": ("ripeness",), "colorblind": ("greener",)}, "both `colored` and `colorblind`"),
    ],
)
def test_names_must_fit_the_domain(domain, names, message):
    with pytest.raises(symvqa.InputError, match=message):
        augmenter(Augmentation(**ONLY, **names), 0, domain)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("augmentation = { recolor = 1 }", "<= 0.9"),
        ("augmentation = { colorblind = ['shape'] }", "set `recolor` above 0"),
        ("augmentation = { recolor = 0.5 }\nobjectives = { labels = 0, answers = 1 }", "teach no answers"),
    ],
)
def test_settings_that_would_leave_something_untaught_are_refused(tmp_path, lines, message):
    (tmp_path / "bad.toml").write_text(
        f"model = 'perception'\nsteps = 1\ndata = [{{ folder = '.' }}]\n{lines}"
    )
    with pytest.raises(symvqa.InputError, match=message):
        read_config(tmp_path / "bad.toml")
