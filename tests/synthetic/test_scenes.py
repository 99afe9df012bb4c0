import json
import math
import subprocess
import sys
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from symvqa.synthetic import scenes as sampler
from symvqa.synthetic.camera import DIRECTIONS, HOME, JITTER, Camera, scene_camera
from symvqa.synthetic.options import MAX_OBJECTS, SceneOptions
from symvqa.synthetic.scenes import Scene, SceneObject, sample_scene, sample_scenes
from symvqa.synthetic.visibility import Solid, all_visible


@pytest.fixture(scope="module")
def sampled():
    return [scene.to_clevr() for scene in sample_scenes(0, 1200)]


@pytest.fixture(scope="module")
def real(data):
    return json.loads((data / "clevr/train/scenes.json").read_text())["scenes"]


def assert_placement_rules(scene):
    axes = np.array([DIRECTIONS["left"], DIRECTIONS["front"]])
    for item in scene["objects"]:
        x, y, z = item["3d_coords"]
        assert max(abs(x), abs(y)) <= 3
        assert z == pytest.approx({"small": 0.35, "large": 0.7}[item["size"]])
    for a, b in combinations([np.array(item["3d_coords"]) for item in scene["objects"]], 2):
        assert math.dist(a[:2], b[:2]) - a[2] - b[2] >= 0.25
        assert np.abs(axes @ (a - b)).min() >= 0.4


def test_sampled_scenes_keep_the_placement_rules(sampled):
    for scene in sampled[:300]:
        assert_placement_rules(scene)


def test_real_scenes_keep_the_same_rules(real):
    for scene in real[:100]:
        assert_placement_rules(scene)


def test_occluded_scenes_have_a_mostly_hidden_object():
    for index in range(20):
        scene = sample_scene(0, index, SceneOptions(min_objects=6, occluded=True))
        solids = [Solid(e.shape, *e.position, e.rotation) for e in scene.objects]
        assert all_visible(scene.camera, solids, 200) and not all_visible(scene.camera, solids, 450)


@pytest.mark.parametrize("count", [0, 1, MAX_OBJECTS])
@pytest.mark.parametrize("crowding", [0.0, 1.0])
def test_extreme_counts_are_placed(count, crowding):
    scene = sample_scene(0, 0, SceneOptions(min_objects=count, max_objects=count, crowding=crowding))
    assert len(scene.objects) == count
    assert_placement_rules(scene.to_clevr())


def test_retries_do_not_skew_the_number_of_objects(sampled):
    counts = Counter(len(scene["objects"]) for scene in sampled)
    assert sorted(counts) == list(range(3, 11))
    assert all(115 < count < 185 for count in counts.values())
    lenient = sample_scenes(0, 100, SceneOptions(min_visible_pixels=0))
    assert [len(scene.objects) for scene in lenient] == [len(scene["objects"]) for scene in sampled[:100]]


def test_sizes_and_positions_are_distributed_as_in_real_scenes(sampled, real):
    def summary(scenes):
        items = [item for scene in scenes for item in scene["objects"]]
        return np.mean([(item["size"] == "small", math.hypot(*item["3d_coords"][:2])) for item in items], 0)

    assert summary(sampled) == pytest.approx(summary(real), abs=0.03)


def test_a_scene_depends_only_on_seed_index_and_options(sampled):
    assert sample_scene(0, 57).to_clevr() == sampled[57]
    assert [scene.to_clevr() for scene in sample_scenes(0, 2, start=9)] == sampled[9:11]
    assert sample_scene(1, 57).objects != sample_scene(0, 57).objects
    assert sample_scene(1, 11).objects != sample_scene(11, 1).objects


def test_another_process_gets_the_same_scene_without_jax(sampled):
    code = (
        "import json, sys; from symvqa.synthetic.scenes import sample_scene;"
        "print(json.dumps(sample_scene(0, 5).to_clevr())); assert 'jax' not in sys.modules"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert json.loads(result.stdout) == sampled[5]


def test_the_format_is_that_of_the_release(sampled, real):
    assert sampled[0].keys() - real[0].keys() == {"camera", "render_seed"}
    assert real[0].keys() <= sampled[0].keys()
    assert sampled[0]["objects"][0].keys() == real[0]["objects"][0].keys()
    assert sampled[0]["image_filename"] == real[0]["image_filename"]
    for name, axis in real[0]["directions"].items():
        assert sampled[0]["directions"][name] == pytest.approx(axis, abs=1e-6)


def test_relationships_match_real_scenes(real):
    for scene in real[:200]:
        objects = tuple(SceneObject("", "", "", "", item["3d_coords"], 0) for item in scene["objects"])
        assert Scene(0, objects, Camera.at(HOME), 0).relationships() == scene["relationships"]


def test_the_recovered_camera_reproduces_real_pixel_coords(real):
    for scene in real[:200]:
        camera = scene_camera(scene)
        assert camera.position == pytest.approx(HOME, abs=JITTER + 0.02)
        for item in scene["objects"]:
            column, row, depth = camera.project(*item["3d_coords"])
            assert [column, row] == pytest.approx(item["pixel_coords"][:2], abs=0.55)
            assert depth == pytest.approx(item["pixel_coords"][2], abs=1e-3)


def test_the_camera_is_jittered_and_can_be_recovered(sampled):
    assert np.ptp([scene["camera"] for scene in sampled], axis=0) == pytest.approx(2 * JITTER, abs=0.02)
    for scene in sampled[:20]:
        assert scene_camera({"objects": scene["objects"]}).position == pytest.approx(
            scene["camera"], abs=0.05
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_objects": 40}, "40 objects do not fit.*at most 12"),
        ({"min_objects": 40}, "40 objects do not fit"),
        ({"min_objects": 5, "max_objects": 4}, "exceeds max_objects"),
        ({"min_objects": -1}, "whole number"),
        ({"max_objects": 4.5}, "whole number"),
        ({"complexity": "medium"}, "choose from easy, mid, hard"),
        ({"cogent": "C"}, "unknown cogent"),
        ({"cogent": "A", "composition": "co-1"}, "composition='co-1' and cogent='A'.*choose one"),
        ({"distribution": "long", "cogent": "B"}, "choose one"),
        ({"min_visible_pixels": 5000}, "at most 500"),
        ({"crowding": math.nan}, "probability"),
        ({"occluded": True}, "min_objects of 6"),
    ],
)
def test_bad_options_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        SceneOptions(**options)


def test_sampling_gives_up_with_the_cause(monkeypatch):
    monkeypatch.setattr(sampler, "all_visible", lambda *_: False)
    with pytest.raises(ValueError, match=r"no room for 3 objects.*lower max_objects"):
        sample_scene(0, 0, SceneOptions(max_objects=3))
