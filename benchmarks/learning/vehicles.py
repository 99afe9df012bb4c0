"""Questions about generated vehicles, and the direct head against render-and-compare as occlusion rises.

    symvqa train recipes/vehicles.toml --out build/vehicles
    python -m benchmarks.learning.vehicles [--perception build/vehicles] [--split test] [--scenes 150]

Choose settings on another `--split`.
"""

import time
from pathlib import Path

import jax
import msgspec
import numpy as np
from flax import nnx
from PIL import Image

import symvqa
from benchmarks.command_line import ROOT, Options, stop
from symvqa.evaluation.calibration import bootstrap_interval, calibration_error
from symvqa.language.answers import answer_text
from symvqa.models.perception.azimuths import AZIMUTHS
from symvqa.models.perception.network import PerceptionNetwork
from symvqa.models.perception.seeing import Perception
from symvqa.synthetic import VehicleOptions, generate

BUILD = ROOT / "build"
SOURCES = ("direct", "nemo")
NATURAL = {"none": (-1, 0), "up to 10%": (0, 0.1), "10% to 25%": (0.1, 0.25), "over 25%": (0.25, 1)}
PASTED = (0.2, 0.4, 0.6)


def answer_questions(network, folder):
    questions = symvqa.read_questions(folder / "questions.json", "superclevr")
    records = msgspec.json.decode((folder / "questions.json").read_bytes())["questions"]
    index, kinds = (np.array([record[key] for record in records]) for key in ("image_index", "kind"))
    print("| source | questions | count | accuracy (95% interval) | ECE |\n|---|---|---|---|---|")
    for source in SOURCES:
        network.architecture = msgspec.structs.replace(network.architecture, pose=source)
        scenes = Perception(network).scenes(sorted((folder / "images").iterdir()))
        answers = symvqa.describe(symvqa.execute(questions.pack(), scenes, index), scenes)
        right = np.array([answer.answer for answer in answers]) == list(map(answer_text, questions.answers))
        confidence = np.array([answer.probability or 0.0 for answer in answers])
        for kind in sorted(set(kinds)):
            chosen = kinds == kind
            low, high = bootstrap_interval(right[chosen], index[chosen])
            print(
                f"| {source} | {kind} | {chosen.sum():,} "
                f"| {right[chosen].mean():.1%} ({low:.1%} to {high:.1%}) "
                f"| {calibration_error(confidence[chosen], right[chosen]):.3f} |"
            )


def pasted(images, scenes, share, rng):
    """With that share of each object's box, from a random side, under a piece of a vehicle from elsewhere."""
    changed = images.copy()
    for image, scene in zip(changed, scenes, strict=True):
        for item in scene["objects"]:
            box, side = list(item["box"]), rng.integers(4)
            box[side] = round(box[side - 2] + share * (box[side] - box[side - 2]))
            window = image[box[1] : box[3], box[0] : box[2]]
            donor = rng.integers(len(scenes))
            column, row, _ = scenes[donor]["objects"][0]["pixel_coords"][0]
            height, width, _ = window.shape
            window[:] = np.roll(images[donor], (height // 2 - row, width // 2 - column), (0, 1))[
                :height, :width
            ]
    return changed


def judge_objects(look, images, scenes):
    """For each object and source: its pose is within 30 degrees, and its occluder (or none) is right.

    An object is judged by the candidate that is nearest to it, found or not.
    """
    rows = []
    for image, scene in zip(images, scenes, strict=True):
        centres, estimates = jax.device_get(look(image[None]))
        places = np.array([item["pixel_coords"][0][:2] for item in scene["objects"]])
        slots = np.linalg.norm(places[:, None] - centres[0], axis=-1).argmin(1)
        for at, (item, slot) in enumerate(zip(scene["objects"], slots, strict=True)):
            level, _, _, *occluder = scene["occlusion"][str(at)]["obj"]
            truth = 1 + slots[int(occluder[0])] if level else 0
            errors = [
                AZIMUTHS[estimates[s].azimuths[0, slot].argmax()] - item["pose_degree"] for s in SOURCES
            ]
            rows.append(
                [abs((error + 180) % 360 - 180) < 30 for error in errors]
                + [estimates[source].occluders[0, slot].argmax() == truth for source in SOURCES]
            )
    return np.array(rows)


def compare_sources(network, folder):
    scenes = msgspec.json.decode((folder / "scenes.json").read_bytes())["scenes"]
    images = np.stack([Image.open(folder / "images" / scene["image_filename"]) for scene in scenes])
    graph, state = nnx.split(network)

    @jax.jit
    def look(frames):
        seen = nnx.merge(graph, state)(frames)
        return seen.detection.peaks.centres, seen.vehicles.estimates

    def show(name, right):
        print(f"| {name} | {len(right):,} | " + " | ".join(f"{share:.1%}" for share in right.mean(0)) + " |")

    print("\n| hidden | objects | pose: direct | nemo | occluder: direct | nemo |\n|---|---|---|---|---|---|")
    right = judge_objects(look, images, scenes)
    hidden = np.array([item["hidden_share"] for scene in scenes for item in scene["objects"]])
    for name, (low, high) in NATURAL.items():
        show(name, right[(low < hidden) & (hidden <= high)])
    for share in PASTED:
        changed = pasted(images, scenes, share, np.random.default_rng(0))
        show(f"{share:.0%} pasted over", judge_objects(look, changed, scenes)[:, : len(SOURCES)])


def main():
    parser = Options(__doc__)
    parser.add_argument("--perception", type=Path, default=BUILD / "vehicles")
    parser.add_argument("--split", default="test")
    parser.add_argument("--scenes", type=int, default=150)
    arguments = parser.parse_args()
    if not arguments.perception.is_dir():
        stop(f"there is no model yet; run `symvqa train recipes/vehicles.toml --out {arguments.perception}`")
    network = PerceptionNetwork.load(arguments.perception)
    folder = BUILD / f"vehicles-{arguments.split}-{arguments.scenes}"
    if not folder.exists():
        options = {"image_size": network.architecture.size, "scene_options": VehicleOptions()}
        generate(folder, arguments.scenes, split=arguments.split, images=True, **options)
    answer_questions(network, folder)
    compare_sources(network, folder)
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
