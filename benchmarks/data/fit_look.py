"""Fit the renderer's lamps and materials to real CLEVR images, or measure how close it comes to them.

    python -m benchmarks.data.fit_look --data DIR              # measure, on images that a fit leaves out
    python -m benchmarks.data.fit_look --data DIR --fit 6000   # refine look.json in place

It reads clevr/train. Each real image has lamps at unknown jittered positions, so
those are estimated per image alongside the shared constants.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from PIL import Image
from tqdm import trange

from benchmarks.command_line import Options
from symvqa.synthetic import rendering
from symvqa.synthetic.camera import HEIGHT, WIDTH, scene_camera
from symvqa.synthetic.rendering.film import camera_rays, floor_seen, tone
from symvqa.synthetic.rendering.floor import floor_map
from symvqa.synthetic.rendering.geometry import Body, trace
from symvqa.synthetic.rendering.images import draw
from symvqa.synthetic.rendering.look import LOOK, Look
from symvqa.synthetic.rendering.shading import shade
from symvqa.synthetic.rendering.stage import LAMP_JITTER, Stage, build_stage
from symvqa.synthetic.rendering.vectors import Vec
from symvqa.synthetic.shifts import COLORS, MATERIALS, SHAPES

FITTED, MEASURED = slice(0, 64), slice(-40, None)
BODIES, PIXELS = 10, 1024
# The size of a unit step for the fields that may change sign. The others move in log space.
STEPS = {
    "lamp_position": np.array([[0.5], [0.5], [0.5], [60.0]]),
    "lamp_facing": 0.3,
    "floor_ambient": 0.02,
    "floor_bleed": 0.1,
    "horizon": 0.2,
    "ambient": 0.03,
    "mirrored": 0.1,
}


class Example(NamedTuple):
    """A real image, its scene, and the pixels that lie well inside an object or on the floor."""

    scene: dict[str, Any]
    image: np.ndarray
    stage: Stage
    on_objects: np.ndarray
    on_floor: np.ndarray


def load(folder: Path, part: slice) -> list[Example]:
    scenes = json.loads((folder / "scenes.json").read_text())["scenes"]
    examples = []
    for scene in [scene for scene in scenes if (folder / "images" / scene["image_filename"]).exists()][part]:
        image = np.array(Image.open(folder / "images" / scene["image_filename"]).convert("RGB"))
        labels = rendering.render(scene).labels
        inside = np.all([np.roll(labels, step, axis) == labels for step in (-1, 1) for axis in (0, 1)], 0)
        stage = build_stage(scene, scene_camera(scene), np.random.default_rng(scene["image_index"]))
        pixels = (np.flatnonzero(inside & side) for side in (labels >= 0, labels < 0))
        examples.append(Example(scene, image, stage, *pixels))
    return examples


def moved(steps: Look) -> Look:
    fields = zip(Look._fields, LOOK, steps, strict=True)
    return Look(*(old + STEPS[name] * by if name in STEPS else old * jnp.exp(by) for name, old, by in fields))


def loss(steps: Look, offsets: Any, stage: Stage, colors: Any, pixels: Any, target: Any) -> Any:
    """A robust error in 8-bit levels. Row 0 of `pixels` is on objects, and row 1 on the floor."""
    look = moved(steps)
    # Reverse-mode differentiation needs a fixed count, so the unused rows move out of the way.
    table = Body(*stage.bodies[:BODIES].T)
    red, green, blue = look.palette[colors].T
    x = jnp.where(jnp.arange(BODIES) < stage.count, table.x, 300.0)
    bodies = jnp.stack(table._replace(x=x, red=red, green=green, blue=blue), axis=1)
    across, down = (pixels % WIDTH + (1 - WIDTH) / 2) / WIDTH, (pixels // WIDTH + (1 - HEIGHT) / 2) / WIDTH
    at_objects, at_floor = (camera_rays(stage, across[row], down[row]) for row in (0, 1))
    hits = trace(stage.bodies, stage.count, Vec(*stage.camera[0]), at_objects, pixels[0] >= 0)
    stage = stage._replace(bodies=bodies, count=BODIES, hulls=BODIES, lamp_offsets=offsets)
    objects = shade(look, stage, floor_map(look, stage), at_objects, hits).stacked()
    radiance = jnp.stack([objects, floor_seen(look, stage, at_floor).stacked()]).swapaxes(1, 2)
    # Overexposed pixels keep a slope, or else a highlight could only ever grow.
    level = tone(radiance) + 20 * jnp.log(jnp.maximum(radiance, 1.0)) * (target < 250)
    return jnp.sqrt((level - target) ** 2 + jnp.array([64.0, 4.0])[:, None, None]).mean()


def fit(examples: list[Example], count: int, rate: float) -> tuple[Look, list[np.ndarray]]:
    """Descend on one image at a time. With a `rate` of 0, only the lamps' offsets move."""
    adam = optax.scale_by_adam(b2=0.99)
    lamp_adam = optax.scale_by_adam(b1=0.6, b2=0.9)

    @jax.jit
    def update(shared: Any, lamps: Any, rates: Any, *batch: Any) -> Any:
        value, slopes = jax.value_and_grad(loss, (0, 1))(shared[0], lamps[0], *batch)
        step, state = adam.update(slopes[0], shared[1])
        shift, lamp_state = lamp_adam.update(slopes[1], lamps[1])
        steps = jax.tree.map(lambda old, by: old - rates[0] * by, shared[0], step)
        offsets = jnp.clip(lamps[0] - rates[1] * shift, -LAMP_JITTER, LAMP_JITTER)
        return (steps, state), (offsets, lamp_state), value

    rng = np.random.default_rng(0)
    steps, offsets = jax.tree.map(jnp.zeros_like, LOOK), jnp.zeros_like(LOOK.lamp_position)
    shared, lamps = (steps, adam.init(steps)), [(offsets, lamp_adam.init(offsets))] * len(examples)
    recent = np.zeros(len(examples))
    for step in (progress := trange(count, disable=None)):
        index = step % len(examples)
        scene, image, stage, *groups = examples[index]
        pixels = np.stack([rng.choice(group, PIXELS) for group in groups])
        colors = np.resize([COLORS.index(item["color"]) for item in scene["objects"]], BODIES)
        # The shared constants wait until the lamps are roughly in place.
        rates = np.array([rate * (step > 6 * len(examples)), 0.2]) * (1 - step / count)
        batch = (stage, colors, pixels, image.reshape(-1, 3)[pixels])
        shared, lamps[index], recent[index] = update(shared, lamps[index], rates, *batch)
        progress.set_postfix(loss=recent.mean(), refresh=False)
    return moved(shared[0]), [np.asarray(offsets) for offsets, _ in lamps]


def centred(look: Look, offsets: list[np.ndarray]) -> Look:
    """The same light, with each lamp's home at the mean of its positions.

    The loss cannot tell a lamp's home from an offset that all images share, but random jitter can.
    """
    position = look.lamp_position + np.mean(offsets, axis=0)
    ratio = np.linalg.norm(look.lamp_position, axis=1) / np.linalg.norm(position, axis=1)
    return look._replace(
        lamp_position=position,
        lamp_color=look.lamp_color * ratio[:, None] ** 2,
        lamp_spread=look.lamp_spread * ratio,
        lamp_glint=look.lamp_glint * ratio,
    )


def save(look: Look) -> None:
    lines = [
        f' "{name}": {json.dumps(np.asarray(value, float).round(4).tolist())}'
        for name, value in look._asdict().items()
    ]
    Path(rendering.__file__).with_name("look.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def report(title: str, examples: list[Example], stages: list[Stage]) -> None:
    """Print the mean absolute error in 8-bit levels, by kind of surface."""
    errors: dict[str, list[np.ndarray]] = {"all": [], "floor": []}
    errors |= {f"{material} {shape}": [] for material in MATERIALS for shape in SHAPES}
    for (scene, image, *_), stage in zip(examples, stages, strict=True):
        picture = draw(stage, len(scene["objects"]), WIDTH, HEIGHT, np.random.default_rng(0))
        error = np.abs(picture.image - image.astype(np.float32))
        errors["all"].append(error.reshape(-1, 3))
        errors["floor"].append(error[picture.labels < 0])
        for item, mask in zip(scene["objects"], picture.masks, strict=True):
            errors[f"{item['material']} {item['shape']}"].append(error[mask])
    psnr = 10 * np.log10(255**2 / np.mean([np.mean(error**2) for error in errors["all"]]))
    print(f"{title}: PSNR {psnr:.1f} dB")
    for name, parts in errors.items():
        print(f"  {name:16}{np.concatenate(parts).mean(dtype=float):5.1f}")


def main() -> None:
    parser = Options(__doc__, ["clevr/train/scenes.json", "clevr/train/images"])
    parser.add_argument("--fit", type=int, metavar="STEPS", help="refine look.json for this many steps")
    arguments = parser.parse_args()
    folder = arguments.data / "clevr" / "train"
    if arguments.fit:
        save(centred(*fit(load(folder, FITTED), arguments.fit, rate=0.01)))
        return
    examples = load(folder, MEASURED)
    report("lamps jittered at random", examples, [example.stage for example in examples])
    _, offsets = fit(examples, 25 * len(examples), rate=0.0)
    stages = [
        item.stage._replace(lamp_offsets=offset) for item, offset in zip(examples, offsets, strict=True)
    ]
    report("lamps estimated per image", examples, stages)


if __name__ == "__main__":
    main()
