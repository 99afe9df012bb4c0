import io
import json
from itertools import count, islice

import numpy as np
import pytest
from PIL import Image

from symvqa.synthetic.camera import FOCAL_LENGTH, HOME, Camera
from symvqa.synthetic.options import SceneOptions
from symvqa.synthetic.rendering import film, render, render_many
from symvqa.synthetic.scenes import sample_scene, sample_scenes
from symvqa.synthetic.shifts import SHAPES
from symvqa.synthetic.visibility import Solid, visible_pixels

pytestmark = pytest.mark.usefixtures("optimised")


def thing(x=0.0, y=0.0, **changes):
    item = {"shape": "sphere", "color": "red", "material": "rubber", "size": "large", "rotation": 0.3}
    return item | {"3d_coords": [x, y, 0.7]} | changes


def picture(*objects):
    return render({"objects": list(objects)})


def generated(number, **options):
    return [scene.to_clevr() for scene in sample_scenes(0, number, SceneOptions(**options))]


@pytest.fixture(scope="module")
def full_scenes():
    scenes = generated(15, min_objects=10)
    return list(zip(scenes, render_many(scenes), strict=True))


def test_a_sphere_has_the_area_and_place_that_optics_give():
    result = picture(thing())
    column, row, depth = Camera.at(HOME).project(0, 0, 0.7)
    rows, columns = np.nonzero(result.masks[0])
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((column, row), abs=0.3)
    assert result.visible_pixels[0] == pytest.approx(np.pi * (0.7 * FOCAL_LENGTH / depth) ** 2, rel=0.02)
    assert result.visibility.tolist() == [1.0]


def test_masks_boxes_and_areas_agree(full_scenes):
    for _, result in full_scenes:
        assert result.masks.sum(axis=(1, 2)).tolist() == result.visible_pixels.tolist()
        assert [list(Image.fromarray(mask).getbbox()) for mask in result.masks] == result.boxes.tolist()


def test_visibility_is_the_share_of_the_object_on_its_own(full_scenes):
    scene, result = full_scenes[0]
    alone = [render(scene | {"objects": [item]}).visible_pixels[0] for item in scene["objects"]]
    assert result.visibility == pytest.approx(result.visible_pixels / alone)
    assert result.visibility.min() < 0.9


def test_hidden_and_absent_objects_have_empty_annotations():
    result = picture(thing(shape="cube"), thing(-1.0, 0.87, size="small"), thing(20, 20), thing(30, -30))
    assert result.visibility.tolist() == [1, 0, 0, 0]
    assert not result.boxes[1:].any()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_samplers_estimate_of_visible_pixels_is_close(shape):
    solids = [Solid(shape, 0.0, 0.0, 0.7, 0.3), Solid(shape, 1.8, -0.7, 0.7, 0.3)]
    result = picture(*(thing(solid.x, solid.y, shape=shape) for solid in solids))
    assert result.visibility[0] < 0.95
    estimate = visible_pixels(Camera.at(HOME), solids[0], solids[1:])
    assert estimate == pytest.approx(result.visible_pixels[0], rel=0.06)


def test_every_sampled_object_can_be_seen(full_scenes):
    assert min(result.visible_pixels.min() for _, result in full_scenes) >= 0.85 * 200


def test_crowding_hides_more(full_scenes):
    crowded = list(render_many(generated(15, min_objects=10, crowding=1.0, min_visible_pixels=0)))
    usual = np.mean([result.visibility for _, result in full_scenes])
    assert np.mean([result.visibility for result in crowded]) < usual - 0.02
    assert min(result.visible_pixels.min() for result in crowded) < 100


def test_objects_cast_shadows():
    empty, result = picture(), picture(thing(shape="cube"))
    darkening = (empty.image.astype(int) - result.image).mean(axis=2)
    assert (darkening[result.labels < 0] > 8).sum() > 1000
    assert abs(darkening[-20:, -20:]).max() <= 2


def test_metal_has_highlights_and_mirrors_its_neighbours():
    def surface(material, neighbour):
        result = picture(thing(color="gray", material=material), thing(1.5, 1.0, color=neighbour))
        return result.image[result.masks[0]].astype(int)

    assert surface("metal", "red").max() > 240 > 160 > surface("rubber", "red").max()
    metal, rubber = (abs(surface(name, "red") - surface(name, "cyan")).max() for name in ("metal", "rubber"))
    assert metal > 2 * rubber > 0


def test_complexity_adds_detail_to_objects_then_to_the_floor():
    easy, mid, hard = (render(generated(1, complexity=name)[0]) for name in ("easy", "mid", "hard"))

    def detail(result, region):
        return abs(np.diff(result.image.astype(int), axis=1))[region[:, 1:] & region[:, :-1]].mean()

    assert detail(mid, easy.labels >= 0) > 1.3 * detail(easy, easy.labels >= 0)
    assert detail(hard, easy.labels < 0) > 1.5 * detail(mid, easy.labels < 0)
    assert (hard.labels != easy.labels).mean() < 0.002


def test_a_seed_fixes_the_lamps_and_nothing_else(full_scenes):
    scene, result = full_scenes[3]
    assert np.array_equal(render(json.loads(json.dumps(scene))).image, result.image)
    relit = render(scene, seed=1)
    assert np.array_equal(relit.labels, result.labels)
    assert abs(relit.image.astype(int) - result.image).mean() > 0.5


def test_png_is_lossless(full_scenes):
    _, result = full_scenes[0]
    assert np.array_equal(Image.open(io.BytesIO(result.png())), result.image)


def test_scenes_share_one_compilation(full_scenes):
    steps = (film.expose_floor, film.expose_bodies, film.develop)
    before = [step._cache_size() for step in steps]
    picture()
    render(generated(1, complexity="hard")[0])
    assert [step._cache_size() for step in steps] == before


def test_another_size_shows_the_same_scene(full_scenes):
    scene, result = full_scenes[0]
    small = render(scene, width=159, height=106)
    shrunk = np.array(Image.fromarray(result.image).resize((159, 106), Image.Resampling.BILINEAR), int)
    assert abs(shrunk - small.image).mean() < 1
    labels = Image.fromarray(result.labels.astype(np.int32)).resize((159, 106), Image.Resampling.NEAREST)
    assert (np.array(labels) != small.labels).mean() < 0.005


def test_render_many_reads_its_scenes_lazily():
    scenes = (sample_scene(0, index).to_clevr() for index in count())
    assert len(list(islice(render_many(scenes, workers=2), 2))) == 2
    assert next(scenes)["image_index"] < 10


def test_pictures_are_close_to_real_ones(data):
    folder = data / "clevr/train"
    scenes = json.loads((folder / "scenes.json").read_text())["scenes"]
    scenes = [scene for scene in scenes if (folder / "images" / scene["image_filename"]).exists()][-20:]
    # Where a real image's lamps stood is unknown, so the yardstick is the effect of moving them.
    to_real, to_relit = [], []
    for scene, result in zip(scenes, render_many(scenes), strict=True):
        real = Image.open(folder / "images" / scene["image_filename"]).convert("RGB")
        relit = render(scene, seed=scene["image_index"] + 1000).image
        for errors, other in ((to_real, real), (to_relit, relit)):
            error = abs(np.array(other, int) - result.image)
            errors.append((error.mean(), error[result.labels >= 0].mean()))
    # The margins, in 8-bit levels, are about the error that remains when the lamps are estimated.
    everywhere, on_objects = np.mean(to_real, axis=0) - np.mean(to_relit, axis=0)
    assert everywhere < 1.1
    assert on_objects < 3


@pytest.mark.parametrize(
    ("scene", "options", "message"),
    [
        ({"scenes": []}, {}, "one entry"),
        ({"objects": [thing(shape="cone")]}, {}, "object 0, whose shape is 'cone'; use one of cube"),
        ({"objects": [thing(color={"red": 1.0})]}, {}, "whose color is"),
        ({"objects": [thing(texture="fur")]}, {}, "whose texture is"),
        ({"objects": [thing(x=float("nan"))]}, {}, "finite `3d_coords`"),
        ({"objects": [thing()] * 128}, {}, "at most 127"),
        ({"objects": [], "camera": [0, 0, 5]}, {}, "off the vertical axis"),
        ({"objects": []}, {"width": 0}, "from 1 to 4096"),
    ],
)
def test_bad_requests_name_the_cause(scene, options, message):
    with pytest.raises(ValueError, match=message):
        render(scene, **options)
