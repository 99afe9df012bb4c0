"""Measure the speed of the scene sampler and the renderer, and the sampler's memory."""

import resource
import time
from collections.abc import Iterable

from benchmarks.command_line import Options
from symvqa.synthetic.options import SceneOptions
from symvqa.synthetic.scenes import sample_scenes


def rate(items: Iterable[object]) -> float:
    start = time.perf_counter()
    return sum(1 for _ in items) / (time.perf_counter() - start)


def measure_scenes(count: int) -> None:
    for number in sorted({min(1000, count), count}):
        speed = rate(scene.to_clevr() for scene in sample_scenes(0, number))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{number:,} scenes as dictionaries: {speed:,.0f}/s, peak memory {peak:.0f} MB")


def measure_images(count: int, width: int, height: int) -> None:
    # Imported late, so that JAX does not count towards the sampler's memory.
    from symvqa.synthetic.rendering import render, render_many

    easy, hard = (
        [scene.to_clevr() for scene in sample_scenes(0, count, options)]
        for options in (SceneOptions(), SceneOptions(complexity="hard"))
    )
    start = time.perf_counter()
    render(easy[0], width=width, height=height)
    print(f"first image, with compilation: {time.perf_counter() - start:.1f} s")
    for name, scenes, encode in (
        ("easy", easy, False),
        ("easy, as PNG", easy, True),
        ("hard, as PNG", hard, True),
    ):
        pictures = render_many(scenes, width=width, height=height)
        speed = rate(picture.png() if encode else picture for picture in pictures)
        print(f"{width}x{height} images, {name}: {speed:.1f}/s")


def main() -> None:
    parser = Options(__doc__)
    parser.add_argument("--scenes", type=int, default=10_000)
    parser.add_argument("--images", type=int, default=100)
    parser.add_argument("--size", type=int, nargs=2, default=(480, 320), metavar=("WIDTH", "HEIGHT"))
    arguments = parser.parse_args()
    if arguments.scenes:
        measure_scenes(arguments.scenes)
    if arguments.images:
        measure_images(arguments.images, *arguments.size)


if __name__ == "__main__":
    main()
