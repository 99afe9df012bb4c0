"""The evidence for each value of an attribute, at each of some boxes."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from symvqa.datasets.gqa.vocabulary import SCENE_WEATHER
from symvqa.language.domain import Attribute
from symvqa.models.photographs.features import Boxes, PhotoFeatures, stacked
from symvqa.models.photographs.lexicon import ADJECTIVES, LEXICON, listed, spoken
from symvqa.models.photographs.mentions import Mentions, Usage, Use
from symvqa.scenes.geometry import centres

VALUE_FEATURES = 16

_PLACES = {"hposition": {"left", "right"}, "vposition": {"top", "middle", "bottom"}}
_COLOURS = {name: at for at, name in enumerate(LEXICON.colours)}


def value_features(
    photo: PhotoFeatures,
    at: Boxes,
    said: Float[np.ndarray, "boxes counted"],
    attribute: Attribute,
    kept: list[int],
    mentions: Mentions,
) -> Float[np.ndarray, "boxes values features"]:
    """`said` is what is usually said of each box, as in `Priors.values`."""
    name, words, priors = (
        attribute.name,
        [spoken(attribute.values[value]) for value in kept],
        photo.english.priors,
    )
    look, given, prior, kind, extent, middle, contrast, leaning = np.zeros(
        (8, len(at), len(words)), np.float32
    )
    if set(words) <= _PLACES.get(name, set()):
        given = np.column_stack([_placed(photo.boxes[at], word) for word in words])
    elif name in LEXICON.settings:
        best = np.array([photo.logits(listed(LEXICON.settings[name].get(w, w))).max() for w in words])
        given += 4 + 2.5 * (best - best.max())
    else:
        if name == SCENE_WEATHER:
            at = np.full(len(at), photo.logits(["sky"]).argmax())
            said = np.repeat(priors.values(priors.nearness(["sky"])), len(at), 0)
        logits = photo.logits([*(LEXICON.prompts.get(word, word) for word in words), *ADJECTIVES], at)
        look = logits[:, : len(words)] - logits[:, len(words) :].mean(1, keepdims=True)
        leaning += priors.leanings(words)
        look -= leaning
        shares, usual = said[:, priors.columns(words)], priors.usual_values[priors.columns(words)]
        if attribute.exclusive:
            look -= look.mean(1, keepdims=True)
            leaning -= leaning.mean()
            prior = np.log(shares / shares.sum(1, keepdims=True))
            kind += np.log(shares.sum(1, keepdims=True) / usual.sum()).clip(-4, 1)
        else:
            prior = np.log(shares / usual).clip(-3, 3)
        sides = np.log(photo.boxes[at, 2:] - photo.boxes[at, :2] + 0.01) + 1.5
        extent = sides @ np.array([LEXICON.extents.get(word, (0, 0)) for word in words]).T
        if name in ("color", "colour"):
            colours = np.log(photo.colours(at) + 0.03)[..., [_COLOURS.get(word, 0) for word in words]]
            middle, contrast = np.isin(words, list(_COLOURS)) * np.array(
                [colours[0] + 2, colours[0] - colours[1]]
            )
    sign, usage = np.zeros(len(words)), mentions.attributes.get(attribute, Usage(Use.COUNTED))
    for concept, used in mentions.concepts.items():
        if concept.attribute == attribute and len(concept.positions) < max(2, len(attribute.values)):
            sign[np.isin(kept, concept.positions)] = used.sign
    asked = abs(sign)
    alone = not attribute.exclusive
    plain = look, given, prior, kind, extent, middle, contrast, not alone and not given.any(), alone
    return stacked(
        *plain, asked, sign, asked * usage.connective, asked * prior, asked * look, asked * alone, leaning
    )


def _placed(boxes: Float[np.ndarray, "boxes 4"], word: str) -> Float[np.ndarray, " boxes"]:
    """The logit that each box's centre is in a part of the picture."""
    across, down = (centres(boxes) - 0.5).T
    beyond = {"left": -across - 0.08, "right": across - 0.08, "top": -down - 0.12, "bottom": down - 0.12}
    return (beyond[word] if word in beyond else 0.17 - np.maximum(abs(across), abs(down))) / 0.06
