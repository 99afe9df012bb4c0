"""From what a detector saw to scenes. The detector is a stand-in that sees what each test says."""

import json
import zlib

import numpy as np
import pytest
from PIL import Image

import symvqa
from symvqa.datasets.question_files import read_questions
from symvqa.language.domain import Attribute, Concept
from symvqa.models.perception.folder import ImageFolder
from symvqa.models.photographs import network
from symvqa.models.photographs.checkpoint import Checkpoint
from symvqa.models.photographs.encodings import Encodings
from symvqa.models.photographs.features import PhotoFeatures

PICTURE = np.zeros((100, 200, 3), np.uint8)
NAMES = ["man", "woman", "person", "dog", "bike", "bicycle", "hat", "sky"]
DOMAIN = symvqa.load_domain(
    {
        "open": {"concepts": "state", "names": "name"},
        "attributes": {
            "name": {"values": NAMES, "hypernyms": {"person": ["man", "woman"]}, "plurals": {"dog": "dogs"}},
            "color": {"values": ["white", "red", "pink"], "optional": True},
            "hposition": {"values": ["left", "right"], "optional": True},
            "location": {"values": ["indoors", "outdoors"], "optional": True},
            "race": {"values": ["a", "b"], "optional": True},
            "state": {"values": ["muddy", "rusty"], "exclusive": False},
        },
        "relations": {"above": {"box": "above"}, "wearing": {}, "sitting on": {}},
    }
)
STREET = [
    ((0.1, 0.1, 0.3, 0.7), "man,person"),
    ((0.11, 0.1, 0.31, 0.72), "man,person"),
    ((0.15, 0.1, 0.25, 0.2), "hat,pink"),
    ((0.05, 0.5, 0.4, 0.9), "bike,bicycle,rusty"),
    ((0.6, 0.6, 0.7, 0.9), "dog,white"),
    ((0.8, 0.6, 0.9, 0.9), "dog,muddy"),
    ((0.6, 0.58, 0.9, 0.9), "dogs"),
    ((0, 0, 1, 0.3), "sky"),
]


def embed(words):
    """Different words are nearly at right angles."""
    return np.array(
        [np.random.default_rng(zlib.crc32(w.encode())).normal(size=1024) / 32 for w in words], "f"
    ).reshape(-1, 1024)


@pytest.fixture
def see(tiny):
    detector = symvqa.load_perception(tiny, DOMAIN)
    detector.texts = embed

    def scene(program=None, things=STREET, domain=DOMAIN):
        detector.domain = domain
        boxes, words = zip(*things, strict=True)
        embeddings, ones = (
            np.array([embed(word.split(",")).sum(0) for word in words]),
            np.ones((len(words), 1)),
        )
        patches = network.PatchFeatures(np.array(boxes), embeddings, -ones, 4 * ones)
        detector.look = lambda image: PhotoFeatures(patches, Image.fromarray(PICTURE), detector.english)
        return detector.scene(PICTURE, program)

    return scene


def members(scene, word):
    concept = scene.domain.find(Concept, word)
    return scene.existence * scene.concepts[:, concept.attribute.columns][:, concept.positions].sum(1)


@pytest.mark.parametrize(
    ("word", "count"),
    [("man", 1), ("person", 1), ("woman", 0), ("dog", 2), ("dogs", 2), ("bike", 1), ("bicycle", 1)],
)
def test_each_thing_counts_once_under_any_of_its_names(see, word, count):
    chances = members(see(f"select({word})"), word)
    assert (chances > 0.8).sum() == count and chances.sum() == pytest.approx(count, abs=0.3)


def test_a_name_and_its_class_are_one_object(see):
    scene = see("count(select(man)) == count(select(person))")
    assert members(scene, "person").sum() == pytest.approx(1, abs=0.1) and members(scene, "man").max() > 0.9


def test_a_referent_that_is_not_seen_is_unlikely_but_not_impossible(see):
    assert 0.001 < members(see("select(woman)"), "woman").sum() < 0.1


@pytest.mark.parametrize("referent", ["the(woman)", "pick(select(woman))", "most(select(woman), above)"])
def test_what_is_probably_absent_is_no_referent(see, referent):
    program = f"{referent} | query(color)"
    assert symvqa.run(program, see(program)).status == "no_referent"


def test_a_referent_that_is_there_is_described(see):
    answer = symvqa.run(program := "the(hat) | query(color)", see(program))
    assert answer.answer == "pink" and answer.validity > 0.5


def test_one_scene_serves_several_programs(see):
    programs = ["the(dog) | query(color)", "select(dog) | count", "select(bicycle) | count"]
    assert [answer.answer for answer in symvqa.run(programs, see(programs))[1:]] == ["2", "1"]


def test_a_new_name_leaves_the_others_their_meanings(see):
    things = [((0.1, 0.1, 0.3, 0.7), "wombat"), ((0.1, 0.8, 0.9, 0.9), "dogs")]
    program = "select(wombat) | relate(inverse(above)) | pick | query(name)"
    assert symvqa.run(program, see(program, things)).answer == "dogs"


def test_attributes_places_and_relations(see):
    scene = see(["select(man) | relate(inverse(wearing)) | filter(hat, pink)", "select(bicycle)"])
    man, hat, bike = (members(scene, word).argmax() for word in ("man", "hat", "bicycle"))
    assert scene.boxes[hat].tolist() == [30, 10, 50, 20]
    assert (np.diff(scene.boxes[scene.mask][:, ::2].sum(1)) >= 0).all()
    assert members(scene, "pink").argmax() == hat and members(scene, "rusty").argmax() == bike
    assert members(scene, "left")[man] > 0.9 and members(scene, "outdoors")[man] > 0.9
    wearing, on, above = (
        scene.relations[DOMAIN.stored_relation(name).index] for name in ("wearing", "sitting on", "above")
    )
    assert wearing[hat, man] == wearing.max() > 2 * wearing[man, hat]
    assert on[bike, man] > 2 * on[man, bike] and above[bike, hat] > 0.9
    assert [attribute.name for attribute in DOMAIN.attributes if not scene.known[attribute.index]] == [
        "race",
        "unlisted",
    ]
    for attribute in DOMAIN.attributes[:4]:
        np.testing.assert_allclose(scene.concepts[scene.mask][:, attribute.columns].sum(1), 1, atol=1e-5)


def test_the_names_of_a_closed_domain_rule_one_another_out(see):
    closed = symvqa.load_domain({"attributes": {"kind": {"values": ["crow", "rook"]}}})
    things = [((0.1, 0.1, 0.5, 0.5), "rook,rook,crow")]
    crows, rooks = (members(see(f"select({word})", things, closed), word).sum() for word in ("crow", "rook"))
    assert crows < 0.1 and rooks > 0.9


def test_a_domain_may_spell_its_words_as_programmers_do(see):
    relations = {"held_by": {}, "bigger_than": {}, "left_of": {}}
    kinds = {"kind": {"values": ["man", "traffic_cone"]}}
    custom = symvqa.load_domain({"attributes": kinds, "relations": relations})
    things = [((0.1, 0.1, 0.3, 0.7), "man"), ((0.28, 0.3, 0.34, 0.4), "traffic cone")]
    scene = see("select(man or traffic_cone)", things, custom)
    assert members(scene, "traffic_cone")[1] > 0.9
    assert np.argwhere(scene.relations > 0.5).tolist() == [[0, 0, 1], [1, 1, 0], [2, 1, 0]]


def test_a_crowd_that_does_not_fit_is_refused(see):
    crowd = [((x / 8, y / 8, x / 8 + 0.1, y / 8 + 0.1), "man") for x in range(7) for y in range(7)]
    assert see("select(man)", crowd).refusal == symvqa.Status.TOO_MANY_OBJECTS
    assert see("select(man)", crowd[:40]).refusal == 0


def test_an_open_domain_scores_the_words_of_a_program(tiny, monkeypatch):
    monkeypatch.setattr(
        "symvqa.models.photographs.requests.are_nouns", lambda words, _: [w == "wombat" for w in words]
    )
    detector = symvqa.load_perception(tiny, "nlvr2")
    scene = detector.scene(PICTURE, "select(wombat, sleepy) | relate(nudging)")
    domain, known = scene.domain, scene.known
    assert members(scene, "wombat").max() > 0 and members(scene, "sleepy").max() > 0
    assert known[len(domain.attributes) + domain.stored_relation("nudging").index]
    assert not known[len(domain.attributes) + domain.stored_relation("unlisted").index]
    assert not known[domain.find(Attribute, "unlisted").index]


def test_an_image_is_encoded_once_for_any_number_of_programs(tiny, tmp_path, monkeypatch):
    calls, encode = [], network.ImageEncoder.__call__
    monkeypatch.setattr(network.ImageEncoder, "__call__", lambda *given: calls.append(1) or encode(*given))
    for level, name in ((1, "2.png"), (2, "n2.png")):
        Image.fromarray(PICTURE + 99 * level).save(tmp_path / name)
    records = [
        {"questionId": at, "imageId": image, "semanticStr": f"select: {name}->exist: ? [0]"}
        for at, (image, name) in enumerate([("n2", "dog"), (2, "dog"), ("n2", "cat"), ("n2", "dog")])
    ]
    (tmp_path / "questions.json").write_text(json.dumps(records))
    folder = ImageFolder(tmp_path, symvqa.load_perception(tiny))
    questions = read_questions(tmp_path / "questions.json", folder.domain)
    programs, images = [[program] for program in questions.programs], questions.scene_index(folder.images)
    source, index = folder.for_programs(programs, images, well_posed=False, whole=True)
    assert index.tolist() == [1, 0, 2, 1]
    alone = folder.perception.scene(tmp_path / "n2.png", questions.program(2))
    np.testing.assert_array_equal(source.scenes([0, 1, 2]).concepts[2], alone.concepts)
    assert folder.scenes([0, 1]).shape == (2,) and len(calls) == 2
    assert folder.perception.look(PICTURE) is folder.perception.look(PICTURE)
    assert folder.perception.look(PICTURE[:50]).size == (200, 50)


def test_encodings_are_kept_in_a_folder_and_a_damaged_one_is_made_again(tiny, tmp_path, monkeypatch):
    def encoded():
        return Encodings(Checkpoint(tiny), tmp_path / "kept")(Image.fromarray(PICTURE)).embeddings

    first = encoded()
    (path,) = (tmp_path / "kept").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    np.testing.assert_array_equal(encoded(), first)
    monkeypatch.delattr(network.ImageEncoder, "__call__")
    np.testing.assert_array_equal(encoded(), first)
