"""NLVR2's programs against an oracle that shares no code with them, and its files."""

import json
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

import symvqa
from symvqa import InputError
from symvqa.cli.main import main
from symvqa.datasets.nlvr2.joining import join_images
from symvqa.datasets.nlvr2.programs import program_from_nlvr2
from symvqa.datasets.nlvr2.questions import with_programs
from symvqa.datasets.scene_files import SceneFile
from symvqa.inference.semantics import MEANFIELD
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.reference import Reference
from symvqa.scenes.vocabularies import check_words, scenes_over

PHRASES, RELATIONS = ("dog", "is red", "tail"), ("part of", "related to", "next to")
DOG, RED = ("find[dog]",), ("find[is,red]",)
TESTS = {
    "equal": operator.eq,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def scene_images(scenes):
    return np.asarray(scenes.concepts)[..., scenes.domain.images.columns].argmax(-1)


def count(*tree):
    return "count", tree


LEFT, RIGHT, ONE, OTHER = (count(f"in_{side}_image", DOG) for side in ("left", "right", "one", "other"))
TREES = [
    ("in_each_image", ("exist", ("filter[is,red]", DOG))),
    ("in_each_image", ("less", count("discard", DOG), ("2",))),
    ("in_at_least_one_image", ("equal", count("with_relation[next,to]", DOG, RED), ("1",))),
    (
        "in_at_least_one_image",
        ("intersect", ("exist", ("project[tail]", DOG)), ("equal", count(*RED), ("2",))),
    ),
    ("in_one_other_image", ("and", ("equal", ONE, ("2",)), ("less_equal", OTHER, ("1",)))),
    ("in_one_other_image", ("and", ("greater", ONE, OTHER), ("equal", count(*RED), ("3",)))),
    ("exist", ("in_left_image", ("with_relation", DOG, ("project", ("find",))))),
    ("exist", ("with_relation[next,to]", ("in_right_image", DOG), ("union", RED, ("find[tail]",)))),
    ("greater", ("difference", LEFT, RIGHT), ("0",)),
    ("equal", ("sum", LEFT, count("in_right_image", ("discard", RED, DOG))), ("2",)),
    ("in_each_image", ("greater", LEFT, ("1",))),
    ("equal", ("count", ("exist", ("intersect", DOG, RED))), ("1",)),
]
RATIOS = [
    ("equal", ("division", LEFT, RIGHT), ("2",)),
    ("less", ("1",), ("division", LEFT, RIGHT)),
    ("in_one_other_image", ("greater_equal", ("division", ONE, OTHER), ("2",))),
    ("equal", ("division", LEFT, ("2",)), RIGHT),
]


def written(tree, depth=0):
    return "\n".join(["." * depth + tree[0], *(written(branch, depth + 1) for branch in tree[1:])])


def oracle(tree, images, sides=(0, 1), one=None):
    """Things are (image, index). A macro runs its body again, where the reader rewrites it."""
    (name, _, words), inner = tree[0].partition("["), tree[1:]
    phrase = words.rstrip("]").replace(",", " ")

    def having(things):
        return {(k, i) for k, i in things if not phrase or phrase in images[k]["objects"][i]["phrases"]}

    def reached(things, relation):
        return {(k, j) for k, i in things for j in images[k]["relationships"][relation][i]}

    if name.isdigit():
        return int(name)
    if name == "in_one_other_image":
        return any(oracle(inner[0], images, sides, side) for side in (0, 1))
    if name in ("in_each_image", "in_at_least_one_image"):
        return (all if "each" in name else any)(oracle(inner[0], images, (side,), one) for side in (0, 1))
    if name.startswith("in_"):
        side = {"left": 0, "right": 1, "one": one, "other": 1 - (one or 0)}[name.split("_")[1]]
        return oracle(inner[0], images, (side,), one)
    everything = {(k, i) for k in sides for i in range(len(images[k]["objects"]))}
    a, b = [*(oracle(branch, images, sides, one) for branch in inner), None, None][:2]
    if name == "count" and isinstance(a, bool):
        return sum(oracle(inner[0], images, (side,), one) for side in sides)
    return {
        **{test: lambda: TESTS[name](a, b) for test in TESTS},
        "find": lambda: having(everything),
        "filter": lambda: having(a),
        "project": lambda: having(reached(a, "part of")),
        "with_relation": lambda: a & reached(b, phrase or "related to"),
        "discard": lambda: everything - a if b is None else a - b,
        "intersect": lambda: a & b,
        "and": lambda: a and b,
        "union": lambda: a | b,
        "exist": lambda: bool(a),
        "count": lambda: len(a),
        "sum": lambda: a + b,
        "difference": lambda: a - b,
        "division": lambda: Fraction(a, b),
    }[name]()


def random_image(rng):
    size = rng.randint(0, 5)
    return {
        "objects": [{"phrases": [phrase for phrase in PHRASES if rng.random() < 0.5]} for _ in range(size)],
        "relationships": {
            name: [[j for j in range(size) if j != i and rng.random() < 0.3] for i in range(size)]
            for name in RELATIONS
        },
    }


@pytest.fixture(scope="module")
def records():
    rng = random.Random(0)
    return [{"identifier": f"dev-{n}-0", "images": [random_image(rng), random_image(rng)]} for n in range(60)]


@pytest.mark.parametrize("tree", TREES + RATIOS, ids=range(len(TREES + RATIOS)))
def test_the_reference_agrees_with_the_oracle(tree, records):
    file, seen = SceneFile(records, "nlvr2"), set()
    reference = Reference(program_from_nlvr2(written(tree)).over(file.domain))
    for record, flat in zip(records, file.records, strict=True):
        if tree in RATIOS and not all(oracle(tree, record["images"]) for tree in (LEFT, RIGHT)):
            continue
        objects = [{"phrase": entity["phrases"], "image": entity["image"]} for entity in flat["objects"]]
        truth = oracle(tree, record["images"])
        assert reference(CrispScene.from_record(flat | {"objects": objects}, file.domain)).answer == truth
        seen.add(truth)
    assert seen == {True, False}


def test_eval_agrees_with_the_oracle(tmp_path, records, capsys):
    """The table is joined to the sentences, and those to the scenes. Three sentences are special."""
    programs = [*map(written, TREES), "exist\n.find[unicorn]", "exist\n.the"]
    rows = [f'sentence {at}\t"{text}"' for at, text in enumerate(programs)]
    (tmp_path / "programs.tsv").write_text("\n".join(["sentence\tannotation", *rows]))
    truths = {
        (f"{record['identifier']}-{at}", f"Sentence {at}"): oracle(tree, record["images"])
        for record in records
        for at, tree in enumerate(TREES)
    }
    special = {(f"dev-0-0-{at}", f"Sentence {at}"): "" for at in range(len(TREES), len(TREES) + 3)}
    lines = [
        json.dumps({"identifier": name, "sentence": text, "label": str(bool(truth))})
        for (name, text), truth in (truths | special).items()
    ]
    (tmp_path / "dev.json").write_text("\n".join(lines))
    (tmp_path / "scenes.json").write_text(json.dumps({"scenes": records}))
    programs, sentences, scenes, out = (
        str(tmp_path / name) for name in ("programs.tsv", "dev.json", "scenes.json", "out.csv")
    )
    options = ["--domain", "nlvr2", "--scenes", scenes, "--predictions", out, "--json"]
    assert main(["eval", "--questions", programs, sentences, *options]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["count"], report["skipped"], report["failures"]) == (
        len(truths) + 1,
        2,
        {"missing_facts": 1},
    )
    expected = [f"{name},{truth}" for (name, _), truth in (truths | special).items()]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected


def test_the_public_programs_translate(data):
    table = symvqa.read_questions(data / "nlvr2" / "all_annotations_round4.tsv", "nlvr2")
    assert (len(table), len(table.problems())) == (9585, 174)
    assert table.translated().only(range(0, 9411, 40)).pack().shape == (236,)
    assert '(select("dogs") | count) == 2' in [
        str(table.program(at))
        for at, record in enumerate(table.records)
        if record.question == "There are 2 dogs."
    ]
    (dev,) = with_programs([table, symvqa.read_questions(data / "nlvr2" / "dev.json", "nlvr2")])
    assert (len(dev), len(dev.translated())) == (6982, 5986)
    modules = dev.modules([record.identifier for record in dev.records].index("dev-788-3-0"))
    assert [str(modules[at]) for at in (15, 16)] == ["filter[is,metal]", "find[tray]"]


def test_each_module_has_a_step_for_each_image(tmp_path):
    sides = count("in_one_image", ("find[1]",)), count("in_left_image", ("find[0]",))
    text = written(("in_one_other_image", ("greater", *sides)))
    path = tmp_path / "own.json"
    path.write_text(json.dumps({"sentence": "s", "annotation": text, "tokens": "{0: cats, 1: 'dogs'}"}))
    steps = [
        [step and str(step) for step in m.steps] for m in symvqa.read_questions(path, "nlvr2").modules(0)
    ]
    assert steps[4] == ['select("dogs", left_image)', 'select("dogs", right_image)']
    assert steps[5] == ['select("cats", left_image) | count', None]


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("equal .count ..find[a] ..1", "equal .count ..find[a] .1"),
        ("exist .filter[b] ..count ...find[a]", "exist .filter[b] ..find[a]"),
        ("and .find[a] .exist ..exist ...find[b]", "and .exist ..find[a] .exist ..find[b]"),
        ("exist .in_one_image ..find[a]", "in_at_least_one_image .exist ..find[a]"),
    ],
)
def test_untidy_programs(text, same):
    assert program_from_nlvr2(text.replace(" ", "\n")) == program_from_nlvr2(same.replace(" ", "\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exists .find[0]", "did you mean `exist`"),
        ("exist ..find[0]", "not one dot deeper"),
        ("exist .find[2]", "past the sentence's 2 tokens"),
        ("count .find[0]", "the program needs a Bool"),
        ("equal .division ..count ...find ..count ...find .count ..find", "multiply two counts"),
        (
            " ".join("." * n + "in_each_image" for n in range(40)) + " " + "." * 40 + "find",
            "4,096 operations",
        ),
    ],
    ids=range(6),
)
def test_a_bad_program(text, message):
    with pytest.raises(InputError, match=message):
        MEANFIELD.lower(program_from_nlvr2(text.replace(" ", "\n"), ["two", "dogs"]))


BOX = [0, 0, 10, 10]
SOFT = {
    "images": [
        {
            "objects": [{"phrases": {"Dog": 0.5}, "box": BOX}, {"phrases": "hat", "box": [1, 1, 2, 2]}],
            "relationships": {"wearing": [[], {"0": 0.8}]},
        },
        {
            "objects": [{"phrases": {"dog": 1, "cat": 0}, "confidence": 0.4, "box": BOX}],
            "width": 20,
            "height": 10,
        },
    ]
}


def test_programs_and_scenes_that_were_read_apart():
    scenes = symvqa.read_scenes([SOFT, SOFT | {"complete": True}], "nlvr2")
    programs = [
        program_from_nlvr2("in_each_image\n.exist\n..find[dog]"),
        symvqa.parse("select(hat) | relate(wearing) | filter(dog) | exist", "nlvr2"),
        "select(cat) | exist",
        'select(dog) | relate(inverse("part of")) | filter(hat) | exist',
        "select(unicorn) | exist",
        "scene | relate(chasing) | exist",
    ]
    answers = symvqa.run(programs, scenes, np.array([[0], [1]]))
    chances = [
        [answer.status == "ok" and answer.distribution.get("yes", 0) for answer in row] for row in answers
    ]
    assert chances[1] == pytest.approx([0.2, 0.4, 0, 0, 0, 0], abs=1e-4)
    assert chances[0][:4] == chances[1][:4]
    assert [answer.status for answer in answers[0][4:]] == ["missing_facts"] * 2
    assert not np.asarray(scenes.relations)[..., :2, 2].any()
    assert np.asarray(scenes.boxes)[0, 2].tolist() == [0, 0, 0.5, 1]

    misspelt = symvqa.parse("select(dgo)", "nlvr2")
    with pytest.raises(InputError, match=r"`dgo`, of which the scenes say nothing; did you mean `dog`"):
        check_words(misspelt, symvqa.read_scenes(SOFT, misspelt.domain)[0])


def test_scenes_take_the_columns_of_packed_programs():
    scenes = symvqa.read_scenes([SOFT, SOFT | {"complete": True}], "nlvr2")
    for text, known in (
        ("select(hat, dog) | relate(wearing)", [True, True]),
        ("select(fox, dog)", [False, True]),
    ):
        programs = symvqa.pack(text, "nlvr2")
        moved = scenes_over(scenes, programs.domain)
        assert np.asarray(moved.known | ~programs.named).all(-1).tolist() == known
        assert np.asarray(moved.concepts)[1, :3, :2].tolist() == [[0, 0.5], [known[0], 0], [0, 1]]


def test_images_over_different_domains_join():
    graph = {
        "1": {"name": "dog", "relations": [{"name": "to the left of", "object": "2"}]},
        "2": {"name": "cup"},
    }
    left, right = (
        symvqa.read_scenes({"7": {"objects": graph}}, "gqa")[0],
        symvqa.from_detections([BOX], [1], ["cat"]),
    )
    asked = ["the(name.cup) | relate(left)", "select(category.cat)"]
    assert [answer.answer for answer in symvqa.run(asked, join_images([left, right]))] == [[0], [2]]


def test_detections_join_and_are_saved(tmp_path):
    left = symvqa.from_detections([BOX, [20, 0, 30, 10]], [0.9, 0.8], ["dog", {"cat": 0.5, "dog": 0.25}])
    right = symvqa.from_detections([[40, 0, 50, 10]], [0.7], ["person"])
    symvqa.save_scenes(join_images([left, right], identifiers="dev-1-0"), tmp_path / "pair.json")
    scene = symvqa.read_scenes(tmp_path / "pair.json", "nlvr2")[0]
    assert scene.image_names()[0].id == "dev-1-0"
    assert scene_images(scene)[:3].tolist() == [0, 0, 1]
    # One box is not both a cat and a dog, and a dog is an animal in every world.
    never = ["select(cat, dog)", "select(dog) | filter(not animal)", "select(person, left_image, animal)"]
    answers = symvqa.run([f"exist({text})" for text in never] + ["exist(select(person, right_image))"], scene)
    assert [answer.distribution.get("yes", 0) for answer in answers] == pytest.approx([0, 0, 0, 0.7])
    left_of = np.asarray(scene.relations)[
        [relation.name for relation in scene.domain.relations].index("left")
    ]
    assert left_of[:3, :3].round(3).tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([{"objects": []}], "one entry for each of left_image, right_image"),
        (
            [{"objects": [{}], "relationships": {"on": [[1]]}}] * 2,
            r"images\[0\]: relationships.on: .*crosses",
        ),
        ([{"objects": []}, {"objects": [{}], "relationships": {"on": []}}], r"images\[1\].*has 0 rows"),
        ([{"objects": [{"phrases": {"dog": 2}}]}] * 2, "dog: a probability"),
    ],
)
def test_a_bad_scene(images, message):
    with pytest.raises(InputError, match=message):
        symvqa.read_scenes({"images": images}, "nlvr2")
