"""Super-CLEVR and Super-CLEVR-3D. All that is executed shares one shape."""

import copy
import json
import random
import re

import jax
import numpy as np
import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.datasets.clevr.programs import steps_from_nodes
from symvqa.datasets.clevr.superclevr_dialect import FUNCTIONS
from symvqa.datasets.scene_files import SceneFile
from symvqa.datasets.superclevr.poses import pose_of
from symvqa.evaluation.crisp_scenes import crisp_scenes
from symvqa.inference.result import Status
from symvqa.language.answers import answer_text
from symvqa.language.domain import Concept, Relation
from symvqa.language.errors import InputError
from symvqa.language.ir import Type
from symvqa.language.program import Program
from symvqa.language.reference import Reference
from symvqa.vector.layout import Level
from tests.meanfield import CORE_KINDS

DOMAIN = symvqa.load_domain("superclevr")
LAYOUT = symvqa.Layout(
    steps=8, masks=16, window=69, attributes=10, relations=8, levels=(Level(kinds=CORE_KINDS),)
)
LANES, SCENES, SLOTS = 600, 10, 48
POSITIONS = ("left", "right", "front", "back", "center", "mid")

ENGINE_BUGS = {"3d/questions_part_occlusion.json": (121, 212, 270)}
"""By `question_index`. The engine's `relate_occluding_part` keeps only the last part that an object hides.

With all of them, these questions' descriptions fit several parts.
"""
FILES = [
    *(f"questions{suffix}.json" for suffix in ("", "_rd-", "_part")),
    *(f"3d/questions_{kind}.json" for kind in ("pose", "occlusion", "part_occlusion", "engine_extra")),
]


@pytest.fixture(scope="module")
def folder(data):
    return data / "superclevr"


@pytest.fixture(scope="module")
def part_lists(folder):
    return json.loads((folder / "part_dict.json").read_text())


def vehicle(shape="sedan", **more):
    return {"shape": shape, "color": "red", "size": "small", "material": "metal", **more}


def read(*objects, **fields):
    return SceneFile({"objects": list(objects), **fields}, DOMAIN).scenes([0], SLOTS).reshape(())


def crisp(scene):
    return crisp_scenes(scene.reshape((1,)))[0]


def chance(scene, concept, entity):
    found = DOMAIN.find(Concept, concept)
    return scene.concepts[entity, found.attribute.columns][found.positions].sum()


def edges(scene, relation):
    return np.asarray(scene.relations[DOMAIN.find(Relation, relation).index])


def execute(programs, scenes, index):
    lanes, padded = np.minimum(np.arange(LANES), len(programs) - 1), np.arange(SCENES) % len(scenes)
    programs, scenes = jax.device_get((programs, scenes))
    result = symvqa.execute(programs[lanes], scenes[padded], np.asarray(index, np.int32)[lanes])
    return jax.device_get(result)[: len(programs)]


def ask(scene, *texts):
    return execute(symvqa.pack(texts, DOMAIN, layout=LAYOUT), scene.reshape((1,)), [0] * len(texts))


def chain(*steps):
    """Nodes that each take the one before, from steps such as `filter_color:red`."""
    return [
        {"function": name, "inputs": [at - 1] * (at > 0), "side_inputs": values}
        for at, (name, *values) in enumerate(step.split(":") for step in ("scene", *steps))
    ]


def display_name(part):
    words = part.removesuffix("_s").split("_")
    return " ".join(sorted(words, key=lambda word: word not in POSITIONS))


@pytest.mark.parametrize("name", FILES)
def test_every_answer_is_the_engines_and_spelt_alike(folder, name):
    scenes = symvqa.read_scenes((folder / name).with_name("scenes.json"), DOMAIN)
    questions = symvqa.read_questions(folder / name, DOMAIN)
    packer = questions.packer(layout=LAYOUT)
    # What the generators write is packed in bulk. `filter_occluder`, which they do not, leaves a step unused.
    assert packer.templated.mean() >= (0.8 if "extra" in name else 0.99)
    result = execute(packer.pack(np.arange(len(questions))), scenes, questions.scene_index(scenes))
    wrong = {
        record.question_index: status
        for record, answer, status in zip(
            questions.records, result.answers(), result.status.tolist(), strict=True
        )
        if answer != answer_text(record.answer)
    }
    assert wrong == dict.fromkeys(ENGINE_BUGS.get(name, ()), Status.AMBIGUOUS)


@pytest.mark.parametrize("name", FILES)
def test_the_reference_gives_every_steps_output(folder, part_lists, name):
    file = SceneFile((folder / name).with_name("scenes.json"), DOMAIN)
    scenes = file.scenes(range(SCENES), SLOTS)
    truths, seen = crisp_scenes(scenes), set()

    def entity(scene, output):
        if isinstance(output, int):
            return output
        owner, number = map(int, output.split("_"))
        part = part_lists[file.records[scene]["objects"][owner]["shape"]][number]
        return [row.tobytes().rstrip(b"\0") for row in scenes.ids[scene]].index(f'"{owner}.{part}"'.encode())

    for question in json.loads((folder / name).read_text())["questions"]:
        scene, nodes = question["image_index"], question["program"]
        for node, step in zip(nodes, steps_from_nodes(nodes, DOMAIN), strict=True):
            if (scene, step) in seen and node["type"] != "relate_occluding_part":
                continue
            seen.add((scene, step))
            found, output = Reference(Program(step, DOMAIN))(truths[scene]).answer, node["_output"]
            if step.type is Type.SET:
                output = {entity(scene, index) for index in output}
            elif step.type is Type.OBJECT:
                output = entity(scene, output)
            elif step.type is Type.VALUE:
                output = step.outcomes[DOMAIN.outcome(step.detail, output)]
            if node["type"] == "relate_occluding_part" and len(found) > 1:
                assert output == {max(output)} < found
                break
            assert found == output, (question["question_index"], node)


def test_every_part_has_its_display_name_and_filters_as_a_substring(part_lists):
    ids = sorted({part for parts in part_lists.values() for part in parts})
    parts = {part: {"color": "red", "material": "metal"} for part in ids}
    world = crisp_scenes(SceneFile({"objects": [vehicle(parts=parts)]}, DOMAIN).scenes([0]))[0]
    generic = {"_".join(w for w in part.split("_") if w not in (*POSITIONS, "s")) for part in ids}
    for word in {*ids, *generic}:
        program = symvqa.program_from_nodes(chain("object2part", f"partfilter_partname:{word}"), DOMAIN)
        assert Reference(program)(world).answer == {1 + at for at, part in enumerate(ids) if word in part}, (
            word
        )
    name = next(attribute for attribute in DOMAIN.attributes if attribute.name == "name")
    assert [name.values[DOMAIN.outcome(name, part)] for part in ids] == [display_name(part) for part in ids]
    assert (len(ids), len(name.values)) == (85, 68)


def test_every_shape_has_its_category_and_display_name(part_lists):
    categories = {
        "car": ("suv wagon minivan sedan truck addi", ""),
        "bus": ("articulated regular double school", " bus"),
        "motorbike": ("chopper dirtbike scooter cruiser", ""),
        "aeroplane": ("jet fighter biplane airliner", ""),
        "bicycle": ("road utility mountain tandem", " bike"),
    }
    shapes = [*part_lists, "addi"]
    world = crisp(read(*map(vehicle, shapes)))
    for category, (members, suffix) in categories.items():
        found = Reference(symvqa.parse(f"select({category})", DOMAIN))(world).answer
        assert {shapes[index] for index in found} == set(members.split())
        for shape in members.split():
            program = symvqa.program_from_nodes(
                chain(f"filter_shape:{shape}", "unique", "query_shape"), DOMAIN
            )
            assert Reference(program)(world).answer == ("regular car" if shape == "addi" else shape + suffix)


def softened(record, rng):
    def blurred(value, others):
        weight = rng.uniform(0.5, 0.9)
        return {value: weight, rng.choice([other for other in others if other != value]): 1 - weight}

    words = {
        "color": ("red", "blue", "gray"),
        "size": ("small", "large"),
        "material": ("rubber", "metal"),
        "shape": ("truck", "school", "double", "jet"),
        "pose": ("left_pose", "front_pose", "None"),
    }
    record = copy.deepcopy(record)
    for whole in record["objects"]:
        for entity in (whole, *whole["parts"].values()):
            entity |= {name: blurred(entity[name], words[name]) for name in words if name in entity}
            entity["confidence"] = rng.uniform(0.8, 1)
        whole["pose_degree"] = blurred(str(whole["pose_degree"]), ("0", "100", "225"))
    for entries in record["occlusion"].values():
        for entry in entries.values():
            entry[0] = blurred(str(entry[0]), "012")
            entry[3:] = [{other: 0.9} for other in entry[3:]]
    return record


@pytest.fixture(scope="module")
def soft(folder):
    rng, records = random.Random(0), json.loads((folder / "3d/scenes.json").read_text())["scenes"]
    return symvqa.read_scenes([softened(record, rng) for record in records], DOMAIN, slots=SLOTS)


def random_nodes(rng):
    """Few concepts, so that hypernyms and their values often meet in one formula."""
    nodes = []
    values = {
        "shape": ("car", "bus", "truck", "school", "double", "aeroplane"),
        "objectcategory": ("car", "bus"),
        "partname": ("wheel", "wheel_front", "front_left_wheel", "engine", "engine_left", "fender", "roof"),
        "color": ("red", "blue"),
        "size": ("small", "large"),
        "material": ("rubber", "metal"),
        "pose": ("left_pose", "front_pose"),
    }

    def add(name, *inputs):
        given = values.get(name.partition("filter_")[2])
        nodes.append({"type": name, "inputs": inputs, "value_inputs": [rng.choice(given)] if given else []})
        return len(nodes) - 1

    def having(word):
        return [
            function
            for function in (*FUNCTIONS, "filter_shape", "filter_shape", "filter_pose")
            if word in function
        ]

    def members(depth):
        form = rng.randrange(5) if depth else 0
        if form == 1:
            source = add(rng.choice(["union", "intersect"]), members(0), members(depth - 1))
        elif form == 2:
            hops = [*having("relate"), "same_pose", "vertical_pose", "opposite_pose", "same_shape"]
            source = add(rng.choice(hops), add("unique", members(depth - 1)))
        elif form > 2:
            source = add(rng.choice(having("2")), members(depth - 1))
        else:
            source = add("scene")
        for _ in range(rng.randrange(3)):
            source = add(
                rng.choice(["filter_shape", "partfilter_partname", rng.choice(having("filter"))]), source
            )
        return source

    if rng.random() < 0.5:
        add(rng.choice(["count", "exist"]), members(2))
    else:
        add(
            rng.choice([*having("query"), "query_shape"]),
            add(rng.choice(["unique", "uniquepart"]), members(2)),
        )
    return nodes


def test_bulk_packing_equals_packing_one_by_one_on_soft_scenes(tmp_path, soft):
    rng = random.Random(0)
    records = [{"program": random_nodes(rng)} for _ in range(LANES)]
    assert {node["type"] for record in records for node in record["program"]} >= FUNCTIONS.keys()
    (tmp_path / "q.json").write_text(json.dumps(records))
    questions, index = symvqa.read_questions(tmp_path / "q.json", DOMAIN), np.arange(LANES) % SCENES
    packer = questions.packer(layout=LAYOUT)
    assert packer.templated.mean() > 0.6
    bulk, plain = packer.pack(np.arange(LANES)), symvqa.pack(questions.programs, layout=LAYOUT)
    np.testing.assert_array_equal(bulk.named, plain.named)
    found, expected = execute(bulk, soft, index), execute(plain, soft, index)
    np.testing.assert_allclose(found.validity, expected.validity, atol=1e-5)
    answered = np.asarray(expected.status) == 0
    assert answered.sum() > LANES / 3
    np.testing.assert_allclose(
        np.asarray(found.distribution)[answered], np.asarray(expected.distribution)[answered], atol=2e-4
    )


def test_written_programs_on_a_soft_scene():
    wheel = {"color": {"blue": 0.7, "red": 0.3}, "material": "rubber"}
    scene = read(
        vehicle(
            {"school": 0.6, "double": 0.3, "truck": 0.1}, confidence=0.8, parts={"wheel_front_left": wheel}
        ),
        vehicle("jet", parts={"wheel_front": wheel | {"confidence": 0.5}}),
    )
    result = ask(
        scene,
        "select(bus) | exist",
        'select("school bus") | exist',
        "select(part, wheel, blue) | exist",
        "the(aeroplane) | parts | filter(wheel) | exist",
        'the("front left wheel") | owner | verify(bus)',
        # An owner's confidence counts once on the way to its parts.
        "the(not jet) | parts | exist",
        "select(bus) | parts | exist",
        'difference(select(part), parts(the(jet)))|filter("front wheel" and not "front left wheel") | exist',
    )
    expected = [0.8 * 0.9, 0.8 * 0.6, 1 - (1 - 0.8 * 0.7) * (1 - 0.5 * 0.7), 0.5, 0.9, 1, 0.8 * 0.9, 0]
    np.testing.assert_allclose(np.asarray(result.distribution)[:, 1], expected, atol=1e-5)


def test_soft_occlusion():
    entries = {
        "obj": [{"0": 0.2, "1": 0.7, "2": 0.1}, "", "True", {"1": 0.5, "2": 0.25}],
        "hood": [{"0": 0.1, "2": 0.9}, "", "True", "1"],
    }
    scene = read(vehicle(), vehicle(), vehicle(), occlusion={"0": entries, "1": {"obj": [1, "", "True"]}})
    found = [chance(scene, "occluded", position) for position in range(4)]
    np.testing.assert_allclose(found, [0.8 * 0.75, 0, 0, 0.9], atol=1e-6)
    np.testing.assert_allclose(edges(scene, "occluding")[0, :4], [0, 0.4, 0.2, 0], atol=1e-6)
    np.testing.assert_allclose(edges(scene, "hiding")[3, :4], [0, 0.6, 0, 0], atol=1e-6)


def test_poses_and_their_relations_at_the_boundaries():
    angles = [0, 29.9, 30, 60, 61, 120, 150, 210, 240, 300, 330, 331]
    names = "back back none none right right none front none left none back"
    assert " ".join(map(pose_of, angles)) == names
    scene = read(*(vehicle(pose_degree=degrees) for degrees in (0, 44, 45, 135, 136, -44)))
    found = [edges(scene, f"{kind}_pose")[:6, :6] for kind in ("same", "perpendicular", "opposite")]
    assert [np.flatnonzero(matrix[0]).tolist() for matrix in found] == [[1, 5], [2, 3], [4]]
    assert not sum(found)[1:].any()


def test_soft_poses():
    scene = read(vehicle(pose_degree={"0": 0.6, "90": 0.3, "45": 0.1}), vehicle(pose_degree=180))
    assert chance(scene, "back_pose", 0) == pytest.approx(0.6)
    np.testing.assert_allclose(edges(scene, "opposite_pose")[[0, 1], [1, 0]], [0.6, 0.6], atol=1e-6)
    np.testing.assert_allclose(edges(scene, "perpendicular_pose")[[0, 1], [1, 0]], [0.3, 0.4], atol=1e-6)
    # Two angles, each uniform over 60 degrees, are 45 or more apart with probability (15 / 60) ** 2.
    labelled = read(vehicle(pose="left_pose"), vehicle(pose="left_pose"))
    assert edges(labelled, "same_pose")[0, 1] == pytest.approx(15 / 16, abs=0.005)


def test_relations_follow_from_positions_among_objects_only(folder):
    records = json.loads((folder / "scenes.json").read_text())["scenes"]
    bare = [{name: value for name, value in record.items() if name != "relationships"} for record in records]
    listed, derived = (symvqa.read_scenes(given, DOMAIN) for given in (records, bare))
    np.testing.assert_array_equal(listed.relations, derived.relations)


@pytest.mark.parametrize(
    "steps",
    [
        ("filter_pose:left_pose",),
        ("unique", "same_pose"),
        ("filter_occludee",),
        ("filter_occluder",),
        ("unique", "relate_occluding_part"),
        ("object2part",),
        ("object2part_all",),
    ],
)
def test_facts_that_a_scene_lacks_give_no_answer_even_once_saved(tmp_path, steps):
    scene = read(vehicle(), vehicle())
    symvqa.save_scenes(scene.reshape((1,))[np.zeros(SCENES, int)], tmp_path / "saved.json")
    program = symvqa.program_from_nodes(chain(*steps, "count"), DOMAIN)
    for version in (scene, SceneFile(tmp_path / "saved.json", DOMAIN).scenes([0], SLOTS)):
        assert ask(version, program).status.tolist() == [Status.MISSING_FACTS]


def test_saved_scenes_read_back_the_same(tmp_path, soft):
    symvqa.save_scenes(soft, tmp_path / "saved.json")
    again = symvqa.read_scenes(tmp_path / "saved.json", DOMAIN, slots=SLOTS)
    for name in ("existence", "concepts", "relations", "known", "positions", "ids", "images"):
        np.testing.assert_allclose(getattr(again, name), getattr(soft, name), atol=1e-6, err_msg=name)


HOOD = {"color": "red", "material": "metal"}


@pytest.mark.parametrize(
    ("second", "fields", "message"),
    [
        (
            {"parts": {"hod": HOOD}},
            {},
            "objects[1]: parts.hod: name: unknown name `hod`; did you mean `hood`",
        ),
        ({"parts": {"door": HOOD}}, {}, "objects[1]: parts.door: name: `door` covers several"),
        ({"parts": {"left door": HOOD}}, {}, "objects[1]: parts.left door: a part goes by its id"),
        ({"parts": {"hood": {"color": "red"}}}, {}, "objects[1]: parts.hood: it has no `material`"),
        ({"parts": ["hood"]}, {}, "objects[1]: parts: expected an object"),
        ({"color": {"red": 0.5}}, {}, "objects[1]: color: the probabilities sum to 0.5"),
        ({"shape": None}, {}, "objects[1]: it has no `shape`"),
        ({"pose": "left_pose"}, {}, "objects[0]: it has no `pose`"),
        ({"pose_degree": float("nan")}, {}, "objects[1]: pose_degree: an angle is a finite number"),
        ({"parts": {"hood": HOOD}}, {"relationships": {"left": [[2], []]}}, "needs indices below 2"),
        ({}, {"occlusion": {"2": {}}}, "occlusion: it has object 2"),
        ({}, {"occlusion": {"1": {"obj": [3, "", ""]}}}, "occlusion.1.obj: level: it is 3"),
        ({}, {"occlusion": {"1": {"obj": [1, "", "", "2"]}}}, "occlusion.1.obj: occluder: it is 2"),
        ({}, {"occlusion": {"1": {"obj": [1, "", "", "1"]}}}, "occlusion.1.obj: an object cannot be its own"),
        ({}, {"occlusion": {"1": {"hod": [1]}}}, "occlusion.1.hod: name: unknown name"),
    ],
)
def test_a_bad_scene_is_refused_with_its_place(second, fields, message):
    with pytest.raises(InputError, match=rf"scenes\[0\]: .*{re.escape(message)}"):
        read(vehicle(), vehicle() | second, **fields)


@pytest.mark.parametrize("function", ["filter_color", "partfilter_partname"])
def test_lost_value_inputs_are_explained(function):
    with pytest.raises(InputError, match=rf"program\[1\].*`{function}` takes 1.*--instances_per_template"):
        symvqa.program_from_nodes(chain(function), DOMAIN)


def test_tokens_know_the_dialect():
    program = symvqa.program_from_tokens("count partfilter_partname[door] object2part scene", DOMAIN)
    assert program == symvqa.parse("scene | parts | filter(annotated) | filter(door) | count", DOMAIN)


def test_another_domain_is_refused_with_the_fix(folder):
    for attempt in (
        lambda: symvqa.read_scenes(folder / "scenes.json"),
        lambda: symvqa.read_questions(folder / "questions.json", "clevr"),
        lambda: symvqa.program_from_nodes(chain("object2part")),
    ):
        with pytest.raises(InputError, match="give `--domain superclevr`"):
            attempt()


def test_eval_on_images_asks_for_a_model_at_once(folder, tmp_path, capsys):
    assert main(["eval", "--questions", str(folder / "questions.json"), "--images", str(tmp_path)]) == 2
    assert "train a model for it, and give its folder as --perception" in capsys.readouterr().err


def test_eval_says_which_domain_to_give(folder, capsys):
    files = ["--questions", str(folder / "questions.json"), "--scenes", str(folder / "scenes.json")]
    assert main(["eval", *files, "--domain", "clevr"]) == 2
    assert "scenes.json: this file is Super-CLEVR's; give `--domain superclevr`" in capsys.readouterr().err
