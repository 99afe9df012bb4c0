"""Every command and public function at three sizes, with its peak memory and compilations, as Markdown.

    python benchmarks/interfaces.py [NAME...]

Each row has its own processes. The data are generated afresh, so nothing has been tuned to them.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCENES, IMAGES = (10, 1_000, 10_000), (2, 20, 200)
PROGRAM = "select(large) | leftmost | relate(behind) | filter(metal) | count"
CONFIG = """
model = "parser"
steps = {}
network = {{ width = 32, layers = 1 }}
data = [{{ questions = "s1000/questions.json" }}]
"""


def commands(folder):
    """For each row, what its sizes count, and the sizes with the command's arguments."""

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
        import PIL.Image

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
        return "<", written("typed.txt", "".join(f"count(select(red)) > {each}\n" for each in range(lines)))

    new, widths = ("generate", "--seed", "2027", "--split", "val", "--overwrite"), (240, 480, 4800)
    photograph = min((ROOT.parent / "shared/data/gqa/images").iterdir())
    return {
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
        "run --image --domain gqa": (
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


def functions(folder):
    """For each row, what its sizes count, the sizes, and what prepares a call."""
    from functools import cache, partial

    import jax
    import numpy as np
    from workload import noisy

    import symvqa
    from symvqa import evaluation, synthetic

    @cache
    def questions(count):
        return symvqa.read_questions(folder / f"s{max(10, count // 10)}/questions.json").only(range(count))

    @cache
    def scenes(count):
        return symvqa.read_scenes(folder / f"s{count}/scenes.json")

    def batch(count):
        own = noisy(scenes(max(10, count // 10)))
        return questions(count).pack(), own, questions(count).scene_index(own).astype(np.int32)

    def texts(count):
        return [str(each) for each in questions(count).programs]

    def gradient(count, function=symvqa.loss):
        programs, own, index = batch(count)
        step = jax.jit(jax.grad(lambda *given: function(programs, *given).sum(), allow_int=True))
        return partial(step, own, symvqa.encode(programs, questions(count).answers), index)

    def boxes(count):
        corners = np.random.default_rng(0).uniform(0, 900, (count, 2))
        return np.hstack([corners, corners + 60])

    def results(count):
        found = [
            {"image_id": at // 10, "category_id": 1 + at % 9, "bbox": [*box[:2], 60, 60], "score": 0.9}
            for at, box in enumerate(boxes(count).tolist())
        ]
        (folder / "results.json").write_text(json.dumps(found))
        return partial(symvqa.read_detections, folder / "results.json")

    def scoring(count):
        def scorer(request):
            ones = jax.numpy.ones
            return ones((count, 10, *request.concepts.shape[1:])), ones((*request.relations.shape, 10, 10))

        return partial(jax.jit(partial(symvqa.score_scenes, scorer=scorer)), questions(count).pack())

    def answers(count):
        return [str(each % 7) for each in range(count)]

    def modules(count):
        return [[evaluation.ModuleOutput("find", boxes(10), np.linspace(0, 1, 10), boxes(3))]] * count

    def each(function, items):
        return lambda: [function(*item) for item in items]

    few, many = (100, 1_000, 10_000), (100, 10_000, 100_000)
    domains = {
        n: {"attributes": {"name": {"values": [f"v{at}" for at in range(n)]}}} for n in (10, 1000, 10_000)
    }
    return {
        "load_domain": ("values", tuple(domains), lambda n: partial(symvqa.load_domain, domains[n])),
        "parse": ("programs", few, lambda n: each(symvqa.parse, [(text,) for text in texts(n)])),
        "program_from_nodes": (
            "programs",
            few,
            lambda n: each(
                symvqa.program_from_nodes, [(json.loads(bytes(r.program)),) for r in questions(n).records]
            ),
        ),
        "program_from_tokens": (
            "programs",
            few,
            lambda n: each(symvqa.program_from_tokens, [("count filter_color[red] scene",)] * n),
        ),
        "read_questions": (
            "questions",
            many,
            lambda n: partial(symvqa.read_questions, folder / f"s{n // 10}/questions.json"),
        ),
        "Questions.pack": ("questions", many, lambda n: questions(n).pack),
        "pack": ("programs", few, lambda n: partial(symvqa.pack, questions(n).programs)),
        "read_scenes": (
            "scenes",
            SCENES,
            lambda n: partial(symvqa.read_scenes, folder / f"s{n}/scenes.json"),
        ),
        "save_scenes": (
            "scenes",
            SCENES,
            lambda n: partial(symvqa.save_scenes, noisy(scenes(n)), folder / "saved.json"),
        ),
        "Scenes.from_logits": (
            "scenes",
            SCENES,
            lambda n: partial(symvqa.Scenes.from_logits, {"color": np.ones((n, 10, 8))}),
        ),
        "score_scenes": ("questions", few, scoring),
        "from_detections": (
            "boxes",
            (10, 100, 1000),
            lambda n: partial(symvqa.from_detections, boxes(n), [0.9] * n, ["dog"] * n),
        ),
        "read_detections": ("boxes", many, results),
        "join_images": ("pairs", SCENES, lambda n: partial(symvqa.join_images, [scenes(n)] * 2)),
        "encode": (
            "answers",
            many,
            lambda n: partial(symvqa.encode, questions(n).pack(), questions(n).answers),
        ),
        "execute": ("questions", many, lambda n: partial(symvqa.execute, *batch(n))),
        "execute, sampled": (
            "questions",
            (1, 10, 100),
            lambda n: partial(symvqa.execute, *batch(n), semantics="sampled"),
        ),
        "describe": (
            "questions",
            many,
            lambda n: partial(symvqa.describe, symvqa.execute(*batch(n)), batch(n)[1]),
        ),
        "run": ("texts", few, lambda n: partial(symvqa.run, texts(n), *batch(n)[1:])),
        "log_likelihood": (
            "questions",
            many,
            lambda n: partial(
                symvqa.log_likelihood,
                *batch(n)[:2],
                symvqa.encode(batch(n)[0], questions(n).answers),
                batch(n)[2],
            ),
        ),
        "loss and its gradient": ("questions", many, gradient),
        "trace": (
            "operations",
            (4, 20, 200),
            lambda n: partial(symvqa.trace, "scene" + " | relate(left)" * n, scenes(10)[0]),
        ),
        "load_perception().scenes": (
            "images",
            IMAGES,
            lambda n: partial(symvqa.load_perception().scenes, sorted((folder / f"i{n}/images").iterdir())),
        ),
        "load_parser().parse": (
            "questions",
            few,
            lambda n: partial(symvqa.load_parser().parse, [r.question for r in questions(n).records]),
        ),
        "synthetic.examples": ("scenes", (10, 100, 1000), lambda n: lambda: len(list(synthetic.examples(n)))),
        "are_right": ("answers", many, lambda n: partial(evaluation.are_right, answers(n), answers(n))),
        "calibration_error": (
            "answers",
            many,
            lambda n: partial(evaluation.calibration_error, [0.7] * n, [True] * n),
        ),
        "ood_split": (
            "answers",
            many,
            lambda n: partial(evaluation.ood_split, [str(at % 50) for at in range(n)], answers(n)),
        ),
        "faithfulness": ("modules", few, lambda n: partial(evaluation.faithfulness, modules(n))),
        "attention": ("modules", few, lambda n: partial(evaluation.attention, modules(n))),
    }


def time_function(folder, name):
    """Prints the seconds of a second call at each size. Only the first call's compilations are logged."""
    import jax

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_log_compiles", False)
    unit, sizes, prepare = functions(folder)[name]
    times = []
    for size in sizes:
        call = prepare(size)
        with jax.log_compiles(size == sizes[-1]):
            jax.block_until_ready(call())
        start = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    print(json.dumps([unit, sizes, times]))


def process(folder, *arguments):
    """A Python process's seconds, peak megabytes, compilations and output."""
    arguments, typed = (
        (arguments[:-2], folder / arguments[-1]) if "<" in arguments else (arguments, os.devnull)
    )
    with (
        Path(typed).open() as stdin,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as errors,
    ):
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdin=stdin, stdout=out, stderr=errors, cwd=folder
        )
        _, status, usage = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
        printed, log = ((each.seek(0), each.read())[1] for each in (out, errors))
    assert os.waitstatus_to_exitcode(status) in (0, 1) and "Traceback" not in log, (arguments, log[-2000:])
    return elapsed, usage.ru_maxrss / 1024, len(re.findall("Finished XLA compilation", log)), printed


def row(name, unit, sizes, times, megabytes, compilations):
    shown = [
        f"{each:.2g} s"
        if 0.1 <= each < 10
        else f"{each:.0f} s"
        if each >= 10
        else f"{float(f'{each * 1e3:.2g}'):g} ms"
        for each in times
    ]
    called, _, rest = name.partition(",") if "," in name else name.partition(" and")
    label = f"`{called}`{name[len(called) :] if rest else ''}"
    cells = (
        label,
        f"{' / '.join(f'{each:,}' for each in sizes)} {unit}",
        *shown,
        f"{megabytes:,.0f}",
        compilations,
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main(folder, wanted):
    os.environ |= {"JAX_LOG_COMPILES": "1", "XDG_CACHE_HOME": str(folder / "cache")}
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder / "compiled"))
    print(
        "| interface | sizes | small | usual | 10 times | peak MB | compilations |\n|---|---|---|---|---|---|---|"
    )
    for name, (unit, sizes, arguments) in commands(folder).items():
        if name in wanted or not wanted or name.startswith("generate"):
            runs = []
            for size in sizes:
                # A run that had something to compile or to embed is repeated, now that it is in the cache.
                before = len(list(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("*")))
                runs.append(process(folder, "-m", "symvqa", *arguments(size)))
                if (
                    len(list(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("*"))) > before
                    or size == sizes[0]
                ):
                    runs[-1] = process(folder, "-m", "symvqa", *arguments(size))
            row(f"symvqa {name}", unit, sizes, [each[0] for each in runs], *runs[-1][1:3])
    for name in json.loads(process(folder, __file__, "--list", folder)[3]):
        if name in wanted or not wanted:
            _, megabytes, compilations, printed = process(folder, __file__, "--time", folder, name)
            row(name, *json.loads(printed), megabytes, compilations)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--list", folder]:
            print(json.dumps(list(functions(Path(folder)))))
        case ["--time", folder, name]:
            time_function(Path(folder), name)
        case names:
            with tempfile.TemporaryDirectory() as scratch:
                main(Path(scratch), names)
