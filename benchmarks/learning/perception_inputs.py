"""The same pictures as users' pipelines leave them, and pictures that are not CLEVR's at all.

    python -m benchmarks.learning.perception_inputs --data DIR [--split val] [--perception DIR] [--images N]
        [--only WORD ...]

Every answer is judged by the original scene, so a crop that loses an object, or a mirror, counts against it.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageEnhance, ImageOps

import symvqa
from benchmarks.command_line import Options, can_include
from benchmarks.learning.perception import HELD_OUT, files_of, workload

FILTERS = {
    name.lower(): Image.Resampling[name] for name in ("NEAREST", "BOX", "BILINEAR", "BICUBIC", "LANCZOS")
}
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
RNG = np.random.default_rng(0)


def saved(kind, change=lambda image: image, **options):
    def save(image):
        change(image).save(file := io.BytesIO(), kind, **options)
        return file

    return save


def float_tiff(image):
    tifffile.imwrite(file := io.BytesIO(), np.float32(image) / 255, photometric="rgb")
    return file


def turned_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def resized(width, height, name="bicubic"):
    return lambda image: image.resize((width, height), FILTERS[name])


def aliased(side):
    """Bilinear with no antialiasing, as OpenCV and TensorFlow resize."""
    steps = (480 / side, 0, 0, 0, 320 / side, 0)
    return lambda image: image.transform((side, side), Image.Transform.AFFINE, steps, FILTERS["bilinear"])


def boxed(width, height, color, **options):
    return lambda image: ImageOps.pad(image, (width, height), color=color, **options)


def padded(mode):
    return lambda image: np.pad(image, ((80, 80), (0, 0), (0, 0)), mode)


def cropped(across, down, size=None):
    """Those shares of the sides, from anywhere in the image."""

    def crop(image):
        sides = np.array([across, down]) * image.size
        corner = RNG.random(2) * (image.size - sides)
        part = image.crop((*corner, *(corner + sides)))
        return part.resize(size) if size else part

    return crop


def rotated(degrees, **options):
    return lambda image: image.rotate(degrees * RNG.choice([-1, 1]), FILTERS["bilinear"], **options)


def hue_turned(degrees):
    def turn(image):
        levels = np.array(image.convert("HSV"))
        levels[..., 0] += np.uint8(round(degrees * RNG.choice([-1, 1]) / 360 * 256) % 256)
        return Image.frombytes("HSV", image.size, levels.tobytes())

    return turn


def enhanced(kind, factor):
    return lambda image: kind(image).enhance(factor)


def standardised(image):
    return (np.float32(image) / 255 - MEAN) / DEVIATION


def rescaled(levels):
    return (levels - levels.min()) / np.ptp(levels)


def erased(image):
    levels, (top, left) = np.array(image), RNG.integers(40, (180, 320))
    levels[top : top + 100, left : left + 120] = 0
    return levels


def bgr(image):
    return np.asarray(image)[..., ::-1]


FORMS = {
    "as it is": {"PNG": saved("PNG", compress_level=1)},
    "saved": {
        "RGBA": lambda image: image.convert("RGBA"),
        "JPEG 75": saved("JPEG", quality=75),
        "JPEG 30": saved("JPEG", quality=30),
        "WebP 80": saved("WEBP", quality=80),
        "adaptive palette": lambda image: image.quantize(256),
        "dithered palette": lambda image: image.convert("P"),
        "turned by EXIF": saved(
            "JPEG", lambda image: image.rotate(90, expand=True), exif=turned_exif(), quality=95
        ),
        "float TIFF": float_tiff,
    },
    "scaled": {f"{width}x{width * 2 // 3}": resized(width, width * 2 // 3) for width in (240, 320, 1920)},
    "squeezed to 224x224": {
        **{name: resized(224, 224, name) for name in FILTERS},
        "aliased": aliased(224),
        "JPEG 75": saved("JPEG", resized(224, 224), quality=75),
        "floats, channels first": lambda image: np.float32(image.resize((224, 224))).transpose(2, 0, 1) / 255,
    },
    "squeezed to 128x128": {
        **{name: resized(128, 128, name) for name in FILTERS},
        "aliased": aliased(128),
        "JPEG 75": saved("JPEG", resized(128, 128), quality=75),
    },
    "squeezed otherwise": {
        f"{width}x{height}": resized(width, height)
        for width, height in (
            (512, 512),
            (320, 240),
            (640, 360),
            (256, 128),
            (128, 256),
            (320, 480),
            (800, 200),
        )
    },
    "bordered": {
        "white bars": boxed(480, 480, "white"),
        "black bars, 224x224": boxed(224, 224, "black"),
        "YOLO's gray bars": boxed(640, 640, (114, 114, 114)),
        "gray bars, 2:1": boxed(640, 320, (115, 115, 115)),
        "one bar": boxed(256, 256, "black", centering=(0, 0)),
        "white margin": lambda image: ImageOps.expand(image, 80, "white"),
        "squeezed, with a margin": lambda image: ImageOps.expand(image.resize((224, 224)), 16),
        "more floor": padded("edge"),
    },
    "trimmed": {"480x290": lambda image: image.crop((0, 10, 480, 300)), "to 95%": cropped(0.95, 0.95)},
    "relit": {
        "darker": enhanced(ImageEnhance.Brightness, 0.7),
        "brighter": enhanced(ImageEnhance.Brightness, 1.3),
        "more contrast": enhanced(ImageEnhance.Contrast, 1.3),
        "less saturation": enhanced(ImageEnhance.Color, 0.7),
    },
    "cropped": {
        **{f"to {share:.0%}": cropped(share, share) for share in (0.9, 0.85, 0.8, 0.7, 0.5, 0.3)},
        "to 60%, enlarged": cropped(0.6, 0.6, (480, 320)),
        "to 75%, squeezed": cropped(0.75, 0.75, (224, 224)),
        "to 4:3": cropped(8 / 9, 1),
        "central square": lambda image: ImageOps.fit(image, (224, 224)),
        "ImageNet's central square": lambda image: image.resize((384, 256)).crop((80, 16, 304, 240)),
        "one half": cropped(0.5, 1),
        "a strip": cropped(1, 0.6),
    },
    "turned": {
        **{f"{degrees} degrees": rotated(degrees) for degrees in (2, 3, 5, 15, 180)},
        "5 degrees, corners cut off": lambda image: rotated(5)(image).crop((24, 20, 456, 300)),
        "10 degrees, expanded": rotated(10, expand=True, fillcolor="white"),
        "90 degrees": rotated(90, expand=True),
        "transposed": lambda image: np.swapaxes(image, 0, 1),
        "mirrored": ImageOps.mirror,
        "upside down": ImageOps.flip,
    },
    "recoloured": {
        "gray": ImageOps.grayscale,
        "gray, 224x224": lambda image: ImageOps.grayscale(image).resize((224, 224)),
        "sepia": lambda image: ImageOps.colorize(ImageOps.grayscale(image), "#201000", "#fff0c0"),
        "BGR": bgr,
        "BGR, 224x224": lambda image: bgr(image.resize((224, 224))),
        "BGR, JPEG 75": saved("JPEG", lambda image: Image.fromarray(bgr(image)), quality=75),
        "YCbCr": lambda image: np.asarray(image.convert("YCbCr")),
        **{f"hue turned {degrees} degrees": hue_turned(degrees) for degrees in (10, 18, 36)},
        "faded": enhanced(ImageEnhance.Color, 0.35),
        "inverted": ImageOps.invert,
        "equalised": ImageOps.equalize,
        "autocontrast": ImageOps.autocontrast,
        "linear light": lambda image: (np.float32(image) / 255) ** 2.2,
        "very dark": enhanced(ImageEnhance.Brightness, 0.3),
        "very bright": enhanced(ImageEnhance.Brightness, 2),
    },
    "normalised": {
        "ImageNet's": standardised,
        "-1 to 1": lambda image: np.float32(image) / 127.5 - 1,
        "then clipped": lambda image: standardised(image).clip(0, 1),
        "then rescaled": lambda image: rescaled(standardised(image)),
        "then wrapped to bytes": lambda image: (255 * standardised(image)).astype(int).astype(np.uint8),
    },
    "otherwise spoilt": {
        "64x64": resized(64, 64, "nearest"),
        "96x64": resized(96, 64, "nearest"),
        "JPEG 10": saved("JPEG", quality=10),
        "16 colours": lambda image: image.quantize(16),
        "posterised": lambda image: ImageOps.posterize(image, 3),
        "padded by reflection": padded("reflect"),
        "partly erased": erased,
        "two side by side": lambda image: np.hstack([image, image]),
    },
}


def on_disk(image, path):
    if not isinstance(image, io.BytesIO):
        return image
    path.write_bytes(image.getvalue())
    return path


def main():
    parser = Options(__doc__, lambda given: files_of(given.split))
    parser.add_argument("--split", default="val", choices=HELD_OUT)
    parser.add_argument("--perception")
    parser.add_argument("--images", type=int, help="use only so many")
    parser.add_argument("--only", nargs="+", default=[""], help="words of the groups or forms to run")
    arguments = parser.parse_args()
    images, questions, index = workload(arguments.data, arguments.split, count=arguments.images)
    perception, programs = symvqa.load_perception(arguments.perception), questions.pack("meanfield")
    forms = {f"{group}: {name}": form for group in FORMS for name, form in FORMS[group].items()}
    print(f"{len(images)} images, {len(questions):,} questions\n")
    print("| form | right | refused | wrong |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, form in forms.items():
            if not any(word in name for word in arguments.only):
                continue
            try:
                scenes = perception.scenes(
                    on_disk(form(image), Path(scratch, str(at))) for at, image in enumerate(images)
                )
            except symvqa.InputError:
                print(f"| {name} | | an error | |")
                continue
            answers = np.array(symvqa.execute(programs, scenes, index).answers(), object)
            right, refused = answers == questions.answers, scenes.refusal[index] > 0
            wrong = ~right & ~refused
            print(f"| {name} | {right.mean():.2%} | {refused.mean():.2%} | {wrong.mean():.2%} |", flush=True)
    for name in ("gqa", "superclevr"):
        if can_include(f"the images of {name}", arguments.data, [f"{name}/images"]):
            refusals = perception.scenes(sorted((arguments.data / name / "images").iterdir())).refusal
            print(f"\n{name}: refused {np.count_nonzero(refusals)} of {len(refusals)} images")


if __name__ == "__main__":
    main()
