"""Parts, pose and occlusion from pixels."""

import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import symvqa
from symvqa.datasets.inputs.images import list_images
from symvqa.language.answers import answer_text
from symvqa.language.domain import Attribute
from symvqa.models.concepts import unit
from symvqa.models.perception.azimuths import AZIMUTHS, turning
from symvqa.models.perception.nemo import NeuralCuboids, render_cuboid
from symvqa.models.perception.parts import PartLogits, with_parts
from symvqa.training import train
from symvqa.training.config import make_task, read_config
from symvqa.training.perception.labels import read_labels

DOMAIN = symvqa.load_domain("superclevr")
NAMES, COLORS = (DOMAIN.find(Attribute, name).values for name in ("name", "color"))


def test_the_rendering_is_differentiable_in_the_azimuth():
    weights = jnp.asarray(np.random.default_rng(0).normal(size=(64, 54)), jnp.float32)

    @jax.jit
    @jax.value_and_grad
    def score(azimuth):
        shares, silhouette = render_cuboid(azimuth, 8)
        return (shares * silhouette[:, None] * weights).sum()

    before, (_, slope), after = (score(jnp.float32(azimuth)) for azimuth in (29.9, 30, 30.1))
    assert abs(slope) > 0.01
    assert float(slope) == pytest.approx(float(after[0] - before[0]) / 0.2, rel=0.02)


def test_comparing_finds_the_pose_of_a_rendering_that_is_half_clutter():
    cuboids = NeuralCuboids(1, 16, 8, rngs=nnx.Rngs(0))
    cuboids.embed.kernel.set_value(jnp.eye(16, dtype=jnp.float32))
    (shares, silhouettes), views = cuboids.views(), np.array([3, 14, 29])
    shown = (silhouettes[views] > 0.5) & (np.arange(64) % 8 < 4)[None]
    maps = jnp.where(shown[..., None], shares[views] @ unit(cuboids.vertices[0]), cuboids.clutter[:1][None])
    compare = nnx.jit(NeuralCuboids.__call__)
    found = compare(cuboids, maps[None], jnp.ones((1, 3, 1)), jnp.zeros((1, 3, 2)), jnp.ones((1, 3)))
    assert abs(found.azimuths[0].argmax(-1) - views).max() <= 1


def test_an_object_on_the_right_that_shows_its_back_faces_to_the_right_of_straight_back():
    turn = turning(jnp.array([[[240.0, 160], [400, 160]]]), (480, 320))
    assert AZIMUTHS[np.asarray(turn[0, :, :, 0].argmax(1))].tolist() == [5, 25]


@pytest.mark.parametrize(
    ("program", "answer", "chance"),
    [
        ("select(part, annotated, hood, blue) | exist", "yes", 0.8 * 0.75),
        ("select(roof, occluded) | exist", "yes", 0.6 * 0.5),
        ("select(roof, annotated) | exist", "yes", 0),
        ("the(roof) | relate(hiding) | filter(jet) | exist", "yes", 1),
        ("the(hood) | owner | query(shape)", "sedan", 1),
    ],
)
def test_parts_keep_their_probabilities(vehicles, program, answer, chance):
    assert symvqa.run(program, vehicles).distribution.get(answer, 0) == pytest.approx(chance, abs=1e-3)


@pytest.fixture(scope="module")
def vehicles():
    """A sedan that a jet probably hides, whose hood may be painted and whose roof may be hidden."""
    objects = [{"shape": shape, "box": [0, 0, 1, 1]} for shape in ("sedan", "jet")]
    objects = [item | {"color": "red", "size": "large", "material": "metal", "parts": {}} for item in objects]
    record = {"objects": objects, "occlusion": {"0": {"obj": [{"0": 0.4, "1": 0.6}, "", "True", "1"]}}}
    scenes = symvqa.read_scenes({"scenes": [record]}, DOMAIN, slots=2)
    logits = {name: jnp.log(getattr(scenes, name) + 1e-20) for name in ("concepts", "relations")}
    scenes = replace(scenes, logits=True, existence=jnp.full((1, 2), 30.0), **logits)
    parts = PartLogits(*(np.full((1, 2, len(NAMES), *more), -30.0) for more in ((), [8], [2], [3], [3])))
    hood, roof = NAMES.index("hood"), NAMES.index("roof")
    parts.painted[0, 0, hood] = np.log(4)
    parts.color[0, 0, hood, [COLORS.index("blue"), COLORS.index("cyan")]] = np.log([3, 1])
    parts.visibility[..., 0] = parts.visibility[0, 0, roof, 1] = 0
    return jax.jit(with_parts, static_argnums=2)(scenes, parts, 2)[0]


def test_real_files_give_labels(data):
    images = list_images(data / "superclevr/images")
    _, labels = read_labels(data / "superclevr/3d/scenes.json", images, DOMAIN, 12)
    assert labels.mask.sum() == 67
    assert AZIMUTHS[labels.vehicles.azimuths[0, 0].argmax()] == 275
    truck = {
        NAMES[at]: facts for at, facts in enumerate(labels.vehicles.parts[0, 0].tolist()) if facts[0] >= 0
    }
    assert set(truck) == {"front left door", "trunk", "front left wheel", "left tail light"}
    assert truck["trunk"] == [0, COLORS.index("brown"), 0, 2, 1]
    # The first data set has parts, but neither pose nor occlusion.
    _, labels = read_labels(data / "superclevr/scenes.json", images, DOMAIN, 12)
    assert not labels.vehicles.azimuths.any()
    assert (labels.vehicles.parts[..., 0] == 0).sum() == 200


def config(tmp_path, data, steps):
    (tmp_path / "run.toml").write_text(f"""
        model = "perception"
        domain = "superclevr"
        steps = {steps}
        batch = 4
        checkpoint_every = {steps}
        optimizer = {{ learning_rate = 0.005 }}
        augmentation = {{ jitter = 0, reframe = 0, compress = 0, corrupt = 0, foreign = 0 }}
        data = [{{ folder = {json.dumps(str(data / "superclevr"))}, scenes = "3d/scenes.json" }}]
        [network]
        width = 160
        height = 128
        slots = 12
        channels = 8
        features = 64
        crop = 16
        object_size = 24
    """)
    return tmp_path / "run.toml"


def test_a_model_for_real_files_has_every_loss_and_a_scene_with_parts(tmp_path, data):
    task = make_task(read_config(config(tmp_path, data, 1)))
    _, losses = nnx.eval_shape(task.loss, task.model, task.batch(0), jax.random.key(0))
    assert {"parts", "part_paint", "direct_pose", "nemo_pose", "nemo_contrast"} < set(losses)
    task.model.save(tmp_path)
    scene = symvqa.load_perception(tmp_path).scene(data / "superclevr/images/superCLEVR_new_000000.png")
    assert scene.facts("sort").argmax(1).tolist() == [0] * 12 + [1] * 72
    assert (scene.facts("part_of")[:12].sum(1) == 6).all()
    assert scene.known.all()


@pytest.mark.long
def test_it_learns_the_real_pictures_by_heart(tmp_path, data):
    train(config(tmp_path, data, 600), tmp_path / "run")
    scenes = symvqa.load_perception(tmp_path / "run").scenes(list_images(data / "superclevr/images"))
    # In so small a frame, neighbours' centres merge in the more crowded pictures.
    counts = [
        len(scene["objects"]) for scene in json.loads((data / "superclevr/scenes.json").read_text())["scenes"]
    ]
    whole = (scenes.existence[:, :12] > 0).sum(1) == counts
    assert whole.sum() >= 3
    for name in (
        "questions_part",
        "3d/questions_pose",
        "3d/questions_occlusion",
        "3d/questions_part_occlusion",
    ):
        path = data / f"superclevr/{name}.json"
        questions, records = symvqa.read_questions(path, DOMAIN), json.loads(path.read_text())["questions"]
        right = [
            symvqa.run(questions.program(at), scenes[record["image_index"]]).answer
            == answer_text(record["answer"])
            for at, record in list(enumerate(records))[::7]
            if whole[record["image_index"]]
        ]
        assert np.mean(right) > 0.9
