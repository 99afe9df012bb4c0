"""Fits the weights that turn OWL-ViT's scores into probabilities, on GQA's annotated photographs.

    python benchmarks/photographs/photographs_calibration.py [--write] [--torch PYTHON]

The images are the 10 of `annotated_images.json` and the 2 of `native/sceneGraphs.json`. `instance` uses
the model-labelled counts of `photographs_counts.json`, on those and 7 more. None is from testdev.
Each figure is for images left out of the fit in turn. `--torch` also scores attributes by SigLIP on crops.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from photographs import GQA, in_torch
from scipy.optimize import minimize
from scipy.special import logsumexp

import symvqa
from symvqa.datasets.gqa.vocabulary import vocabulary
from symvqa.models.photographs.features import PhotoFeatures
from symvqa.models.photographs.priors import ADJECTIVES, CALIBRATION, FITTED, PRIORS
from symvqa.models.photographs.relations import is_action, layout_of, layouts
from symvqa.models.photographs.things import Names, Search
from symvqa.scenes.geometry import areas

DOMAIN = symvqa.load_domain("gqa")
WORDS, NAMES = vocabulary(DOMAIN), Names(DOMAIN)
TYPES = ("color", "material", "size", "shape", "pose", "sportactivity")
MATCH = 0.5
COUNTS = {
    GQA / "images" / f"{image}.jpg": counts
    for image, counts in json.loads(Path(__file__).with_name("photographs_counts.json").read_text()).items()
}


class Annotated(NamedTuple):
    path: str
    photo: PhotoFeatures
    boxes: list
    names: list
    attributes: list
    relations: list

    def iou(self):
        """Of each annotated box with each of the detector's."""
        ours, theirs = self.photo.boxes, np.array(self.boxes) / np.tile(self.photo.size, 2)
        sides = np.minimum(theirs[:, None, 2:], ours[:, 2:]) - np.maximum(theirs[:, None, :2], ours[:, :2])
        shared = np.maximum(sides, 0).prod(-1)
        return shared / (areas(theirs)[:, None] + areas(ours) - shared)

    def matches(self):
        """For each annotated object, the box on it that scores best for its name."""
        iou = self.iou()
        near = iou >= np.minimum(MATCH, iou.max(1, keepdims=True))
        return np.where(near, self.photo.logits(self.names).T, -np.inf).argmax(1)


def annotated(look):
    for load in json.loads((GQA / "annotated_images.json").read_text()):
        path, given = str(GQA / "images" / load["data_path"]), load["annotation"]
        yield Annotated(path, look(path), *map(given.get, ("bboxes", "labels", "attributes", "relations")))
    for image, graph in json.loads((GQA / "native" / "sceneGraphs.json").read_text()).items():
        path, ids, objects = (
            str(GQA / "images" / f"{image}.jpg"),
            [*graph["objects"]],
            graph["objects"].values(),
        )
        boxes = [[o["x"], o["y"], o["x"] + o["w"], o["y"] + o["h"]] for o in objects]
        edges = [
            (at, r["name"], ids.index(r["object"])) for at, o in enumerate(objects) for r in o["relations"]
        ]
        yield Annotated(
            path, look(path), boxes, *([o[k] for o in objects] for k in ("name", "attributes")), edges
        )


# A case is the features of some rivals, which of them are right, and its weight.


def yes_or_no(features, truth, weight=1.0):
    return np.stack([features, 0 * features]), np.array([truth, not truth]), weight


def naming(image):
    logits = image.photo.logits(NAMES.words)
    for name, iou in zip(image.names, image.iou(), strict=True):
        if name in NAMES.words and iou.max() > MATCH:
            box = np.where(iou > MATCH, logits.max(1), -np.inf).argmax()
            yield NAMES.naming(logits[box]), np.array(NAMES.words) == name, 1


def presence(image):
    """As many names are absent as present. Half are those most like a present one, as a fork is a spoon."""
    search, present = Search(image.photo, NAMES), [*filter(None, map(WORDS.name, dict.fromkeys(image.names)))]
    common = [WORDS.name(NAMES.words[at]) for at in np.flatnonzero(NAMES.common & ~NAMES.plural)]
    absent = [rival for rival in common if not any(rival.mask & name.mask for name in present)]
    ours, theirs = (image.photo.embed([name.name for name in names]) for names in (present, absent))
    akin = [absent[at] for at in np.argsort(-ours @ theirs.T)[:, :3].ravel()]
    for concepts, truth, share in ((present, True, 1), (absent, False, 0.5), (akin, False, 0.5)):
        for concept in concepts:
            _, scores, margins = search.evidence(concept.name, concept.positions)
            weight = share * len(present) / len(concepts)
            yield yes_or_no(image.photo.presence(scores[0], margins[0]), truth, weight)


def instance(photo, counts):
    """GQA's graphs leave many objects out, so counts stand in: of n objects, the n best boxes are right."""
    search = Search(photo, NAMES)
    for name, count in counts.items():
        if count:
            _, scores, margins = search.evidence(name, WORDS.name(name).positions)
            yield from map(yes_or_no, photo.instance(scores, margins), np.arange(1, len(scores)) < count)


def typed_attributes(image):
    for at, words in enumerate(image.attributes):
        for values in (WORDS.attributes[kind].values for kind in TYPES):
            if (right := np.isin(values, words)).any():
                yield at, values, right


def value(image):
    boxes = image.matches()
    for at, values, right in typed_attributes(image):
        yield image.photo.value(values, boxes[at : at + 1])[0], right, 1


def quality(image):
    """A word that is asked about holds a third of the time."""
    for box, words in zip(image.matches(), image.attributes, strict=True):
        if words:
            others = [adjective for adjective in ADJECTIVES if adjective not in words]
            features = image.photo.quality([*words, *others], np.array([box]))[0]
            yield from (yes_or_no(feature, True) for feature in features[: len(words)])
            yield from (
                yes_or_no(feature, False, 2 * len(words) / len(others)) for feature in features[len(words) :]
            )


def action(image):
    """An annotated action against the domain's others that need the same layout, at three to one."""
    boxes = image.matches()
    for subject, phrase, other in image.relations:
        alike = [
            r.name for r in DOMAIN.relations if is_action(r.name) and layout_of(r.name) == layout_of(phrase)
        ]
        if is_action(phrase) and (
            rivals := [rival for rival in alike if rival != phrase] or ["holding", "riding"]
        ):
            features = image.photo.action([phrase, *rivals], boxes[[other, subject]])[:, 0, 1]
            yield yes_or_no(features[0], True)
            yield from (yes_or_no(feature, False, 1 / (3 * len(rivals))) for feature in features[1:])


def padded(cases):
    most = max(len(right) for _, right, _ in cases)
    features = np.array([np.pad(rivals, ((0, most - len(rivals)), (0, 0))) for rivals, _, _ in cases], float)
    real = np.arange(most) < np.array([len(right) for _, right, _ in cases])[:, None]
    right = np.array([np.pad(correct, (0, most - len(correct))) for _, correct, _ in cases])
    return features, real, right, np.array([weight for *_, weight in cases], float)


def fit(features, real, right, weights):
    def loss(given):
        sides = [np.where(among, features @ given, -np.inf) for among in (real, right)]
        totals = [logsumexp(side, 1, keepdims=True) for side in sides]
        shares = np.exp(sides[0] - totals[0]) - np.exp(sides[1] - totals[1])
        gradient = np.einsum("c,cr,crf->f", weights, shares, features)
        return weights @ (totals[0] - totals[1])[:, 0] + 0.05 * given @ given, gradient + 0.1 * given

    return minimize(loss, np.zeros(features.shape[-1]), jac=True).x


def report(name, by_image):
    """Prints the accuracy and the mean confidence on left-out images, and gives the weights for all."""
    arrays = features, real, right, weights = padded([case for cases in by_image for case in cases])
    owners = np.repeat(np.arange(len(by_image)), [len(image_cases) for image_cases in by_image])
    folds = np.array([fit(*(array[owners != at] for array in arrays)) for at in range(len(by_image))])
    logits = np.where(real, np.einsum("crf,cf->cr", features, folds[owners]), -np.inf)
    chances = np.exp(logits - logsumexp(logits, 1, keepdims=True))
    figures = (
        right[np.arange(len(right)), chances.argmax(1)],
        chances.max(1),
        -np.log((chances * right).sum(1)),
    )
    accuracy, confidence, loss = (np.average(figure, weights=weights) for figure in figures)
    found = fit(*arrays).round(2).tolist()
    print(
        f"{name:9}{len(right):5} cases, {accuracy:.1%} right, {confidence:.1%} sure, loss {loss:.2f} {found}"
    )
    return found


def compare_siglip(images, python):
    crops = [(image.path, image.boxes[at]) for image in images for at, _, _ in typed_attributes(image)]
    prompts = {
        (values, word): f"a photo of a {word} object."
        if kind in TYPES[:4]
        else f"a photo of a person {word}."
        for kind in TYPES
        for values in [WORDS.attributes[kind].values]
        for word in values
    }
    found = in_torch(python, model="google/siglip-base-patch16-224", crops=crops, texts=[*prompts.values()])
    rows, columns = iter(100 * found["cosines"]), {key: at for at, key in enumerate(prompts)}

    def cases(image):
        for (_, values, right), row in zip(typed_attributes(image), rows, strict=False):
            features = [(row[columns[values, value]], np.log(PRIORS.often.get(value, 1))) for value in values]
            yield np.array(features), right, 1

    report("SigLIP", [list(cases(image)) for image in images])
    print(f"SigLIP takes {found['cpu']:.2f} CPU seconds a crop")


def report_layouts(images):
    """How often the annotated edges, and other pairs of the same objects, lie as their relations need."""
    true, others = [], []
    for image in images:
        at = image.matches()
        found = layouts(image.photo.boxes[at] * np.tile(image.photo.size, 2), image.photo.kinds(at))
        for subject, phrase, other in image.relations:
            if (relation := WORDS.relation(phrase)) and not DOMAIN.geometry[relation.index].box:
                edges = found[layout_of(phrase)] > 0.5
                true.append(edges[other, subject])
                others.append(edges[~np.eye(len(at), dtype=bool)].mean())
    print(f"layouts hold of {sum(true)} of {len(true)} edges, and of {np.mean(others):.1%} of all pairs")


def report_counts(detector):
    """Through the whole product. These counts are those that `instance` is fitted to."""
    rows = []
    for path, counts in COUNTS.items():
        programs = [f'select(name."{name}") | count' for name in counts]
        asked = [symvqa.run(program, detector.scene(path, program)).answer for program in programs]
        scene = detector.scene(path)
        unasked = [symvqa.run(program, scene).answer for program in programs]
        rows += zip(counts.values(), map(int, asked), map(int, unasked), strict=True)
    truth, *found = np.array(rows).T
    for name, among in (("0", truth == 0), ("1", truth == 1), ("2 or more", truth > 1)):
        exact, near = (
            [int((np.abs(counted - truth)[among] <= off).sum()) for counted in found] for off in (0, 1)
        )
        print(f"{among.sum()} counts of {name}, with the program and not: {exact} right, {near} within 1")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    parser.add_argument("--torch", metavar="PYTHON", help="an interpreter with torch and transformers")
    arguments = parser.parse_args()
    detector, shipped = symvqa.load_perception(domain=DOMAIN), msgspec.to_builtins(FITTED)
    images = list(annotated(detector.look))
    # The later models' features depend on the weights of `naming`.
    for model in (naming, presence, value, quality, action):
        setattr(FITTED, model.__name__, report(model.__name__, [list(model(image)) for image in images]))
    FITTED.instance = report(
        "instance", [[*instance(detector.look(path), labelled)] for path, labelled in COUNTS.items()]
    )
    report_layouts(images)
    report_counts(detector)
    print(
        "these are the shipped weights"
        if msgspec.to_builtins(FITTED) == shipped
        else "the shipped weights differ"
    )
    if arguments.write:
        CALIBRATION.write_bytes(msgspec.json.format(msgspec.json.encode(FITTED), indent=0) + b"\n")
    if arguments.torch:
        compare_siglip(images, arguments.torch)


if __name__ == "__main__":
    main()
