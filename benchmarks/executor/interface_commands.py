"""The commands that interfaces.py times."""

import json
import tempfile

import PIL.Image

SCENES, IMAGES = (10, 1_000, 10_000), (2, 20, 200)
PROGRAM = "select(large) | leftmost | relate(behind) | filter(metal) | count"
ON_A_PHOTOGRAPH = "run --image --domain gqa"
CONFIG = """
model = "parser"
steps = {}
network = {{ width = 32, layers = 1 }}
data = [{{ questions = "s1000/questions.json" }}]
"""


def commands(folder, photograph):
    """For each row, what its sizes count, and the sizes with the command's arguments.

    Without a photograph, the row that needs one is left out.
    """

    def written(name, text):
        (folder / name).write_text(text)
        return name

    def chain(hops):
        return written(f"{hops}.svq", "scene" + " | relate(left)" * hops + " | count")

    def crowd(objects):
        one = json.loads((folder / "s10/scenes.json").read_text())["scenes"][0]["objects"]
        made = [
            one[at % len(one)] | {"3d_coords": [at, -at, 0], "pixel_coords": None} for at in range(objects)
        ]
        return written(f"{objects}.json", json.dumps({"objects": made}))

    def picture(width, source="i2/images/CLEVR_val_000000.png"):
        image = PIL.Image.open(folder / source).convert("RGB")
        image.resize((width, width * image.height // image.width)).save(folder / f"{width}.jpg", quality=95)
        return f"{width}.jpg"

    def asked(name):
        return "eval", "--questions", f"{name}/questions.json"

    def scored(scenes, *more):
        return *asked(f"s{scenes}"), "--scenes", f"s{scenes}/scenes.json", *more

    def seen(images, *more):
        return *asked(f"i{images}"), "--images", f"i{images}/images", *more

    def typed(lines):
        return "<", written(
            "typed.txt", "".join(f"count(select(red)) > {position}\n" for position in range(lines))
        )

    new, widths = ("generate", "--seed", "2027", "--split", "val", "--overwrite"), (240, 480, 4800)
    rows = {
        "generate": ("scenes", SCENES, lambda n: (*new, "--out", f"s{n}", "--scenes", n)),
        "generate --images": (
            "scenes",
            IMAGES,
            lambda n: (*new, "--out", f"i{n}", "--scenes", n, "--images"),
        ),
        "check": ("operations", (4, 400, 4000), lambda n: ("check", chain(n - 2))),
        "run --scenes": ("scenes", SCENES, lambda n: ("run", PROGRAM, "--scenes", f"s{n}/scenes.json")),
        "run, a large scene": ("objects", (10, 100, 1000), lambda n: ("run", PROGRAM, "--scenes", crowd(n))),
        "run --trace": (
            "operations",
            (4, 20, 200),
            lambda n: ("run", chain(n - 2), "--scenes", crowd(10), "--trace"),
        ),
        "run --html": (
            "objects",
            (3, 10, 100),
            lambda n: ("run", PROGRAM, "--scenes", crowd(n), "--html", "a.html"),
        ),
        "run --image": ("pixels wide", widths, lambda n: ("run", PROGRAM, "--image", picture(n))),
        ON_A_PHOTOGRAPH: (
            "pixels wide",
            widths,
            lambda n: ("run", "select(person) | count", "--domain", "gqa", "--image", picture(n, photograph)),
        ),
        "ask": ("pixels wide", widths, lambda n: ("ask", picture(n), "How many red things are there?")),
        "repl": ("lines", (10, 100, 1000), lambda n: ("repl", "--scenes", "s10/scenes.json", *typed(n))),
        "eval --scenes": ("scenes", SCENES, lambda n: scored(n, "--predictions", f"{n}.txt")),
        "eval --from-predictions": (
            "scenes",
            SCENES,
            lambda n: (*asked(f"s{n}"), "--from-predictions", f"{n}.txt"),
        ),
        "eval --diagnostics --html": (
            "scenes",
            SCENES,
            lambda n: scored(n, "--diagnostics", "--html", "a.html"),
        ),
        "eval --images": ("images", IMAGES, seen),
        "eval --images --from-text": ("images", IMAGES, lambda n: seen(n, "--from-text")),
        "train, a small parser": (
            "steps",
            (10, 100, 1000),
            lambda n: ("train", written("a.toml", CONFIG.format(n)), "--out", tempfile.mkdtemp(dir=folder)),
        ),
    }
    return {name: row for name, row in rows.items() if photograph or name != ON_A_PHOTOGRAPH}
