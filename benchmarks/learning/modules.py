"""Neural modules beside the symbolic executor: accuracy, attention, CLOSURE and CoGenT.

    python -m benchmarks.learning.modules --data DIR [ROW ...]

Rows are recipes/tbd.toml with some changes, on questions from CLEVR's official templates and with its real
images added. Data and runs are kept in build/modules, and go on from there.
"""

import time
from functools import partial
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace
from PIL import Image

import symvqa
from benchmarks.command_line import ROOT, Options
from benchmarks.learning.perception import files_of, pictured_scenes, write_questions
from symvqa.cli.cache import use_cache
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.evaluation.calibration import bootstrap_interval
from symvqa.evaluation.modules import measure_attention, run_modules
from symvqa.evaluation.true_scenes import TrueScenes
from symvqa.models.modules.architecture import ModulesArchitecture
from symvqa.models.modules.maps import FeatureMaps
from symvqa.models.perception.folder import ImageFolder
from symvqa.synthetic import QuestionOptions, SceneOptions, generate, render
from symvqa.training.config import make_task, read_config
from symvqa.training.loop import fit
from symvqa.training.modules.config import MapSource, ModulesObjectives

BUILD = ROOT / "build" / "modules"
NEEDS = ("clevr/templates", *files_of("extra", "train", "val"))
GENERATED = {
    "generated": ("train", 1500, 40, None),
    "trainA": ("trainA", 1200, 20, "A"),
    "valA": ("valA", 150, 20, "A"),
    "valB": ("valB", 150, 20, "B"),
}


def make_data(clevr):
    """Questions from the official templates, and for the real images masks traced from their scenes."""
    for name, (split, count, asked, cogent) in GENERATED.items():
        if not (BUILD / name).exists():
            questions = QuestionOptions(per_scene=asked, templates=clevr / "templates")
            options = {"scene_options": SceneOptions(cogent=cogent), "question_options": questions}
            generate(BUILD / name, count, split=split, seed=23, images=True, **options)
    for split, asked in (("extra", 40), ("train", 40), ("val", 100)):
        if (path := BUILD / split / "questions.json").exists():
            continue
        scenes = pictured_scenes(clevr / split)
        (folder := BUILD / split / "masks").mkdir(parents=True, exist_ok=True)
        for scene in scenes:
            masks = render(scene).masks
            labels = Image.fromarray((masks.argmax(0) + masks.any(0)).astype(np.uint8))
            labels.save((folder / scene["image_filename"]).with_suffix(".png"))
        write_questions(path, scenes, QuestionOptions(per_scene=asked, templates=clevr / "templates"))


def source(name, home, held_out=0):
    """The questions and masks that `make_data` wrote, with the images and scenes in `home`."""
    made, given = BUILD / name, home / name
    return MapSource(
        questions=made / "questions.json",
        images=given / "images",
        scenes=given / "scenes.json",
        masks=made / "masks",
        held_out=held_out,
    )


def configs(clevr):
    data = (
        source("generated", BUILD),
        source("trainA", BUILD),
        source("extra", clevr, 50),
        source("train", clevr),
    )
    tbd = replace(read_config(ROOT / "recipes/tbd.toml"), data=data, generate=())
    slow, slowest = (replace(tbd.optimizer, learning_rate=rate) for rate in (3e-3, 3e-4))
    parser = read_config(ROOT / "recipes/joint-parser.toml")
    official = replace(parser.data[0], grammar=None, templates=clevr / "templates")
    tuned = replace(tbd, start=BUILD / "runs/tbd", network=None, steps=250, optimizer=slow)
    return {
        "tbd": tbd,
        "no-penalty": replace(tuned, objectives=ModulesObjectives()),
        "penalty": replace(tuned, objectives=ModulesObjectives(attention=3e-3)),
        "published": replace(tbd, network=ModulesArchitecture(), steps=1500, optimizer=slow),
        "iep": replace(
            tbd,
            network=ModulesArchitecture(modules="iep"),
            objectives=ModulesObjectives(steps=0.2, concepts=0.2),
            steps=1500,
            optimizer=slow,
        ),
        "cogent": replace(tbd, data=tbd.data[1:2], steps=700),
        "parser": replace(parser, steps=300, data=(official,)),
        "reinforce": replace(
            tuned, parser=BUILD / "runs/parser", objectives=ModulesObjectives(), steps=60, optimizer=slowest
        ),
    }


def attention_on_masks(modules, maps, report, scenes):
    """Precision and recall, and the attention that a step gives to the background."""

    def gold(image):
        labels = np.asarray(Image.open(BUILD / "val/masks" / maps.paths[image].name))
        return labels == np.arange(1, labels.max() + 1)[:, None, None]

    truth = TrueScenes(SceneFile(scenes, modules.domain), maps)
    found = measure_attention(
        modules, maps, report, SimpleNamespace(**vars(truth) | {"gold": gold}), 10**6, None
    )
    programs, stray = [symvqa.parse(f"select({name})") for name in modules.domain.outcomes[:-1]], []
    for image in range(len(maps.paths)):
        features = maps.read(image)[0]
        covered = Image.fromarray(gold(image).any(0).astype("f")).resize(features.shape[1::-1], Image.BOX)
        empty = np.asarray(covered) == 0
        stray += [heat[empty].sum() for steps in modules.steps(programs, features) for heat in steps.values()]
    return f"attention {found['precision']:.3f}, {found['recall']:.3f}; background {np.mean(stray):.3f}"


def score(row, clevr):
    tests = {
        "validation": ([BUILD / "val/questions.json"], clevr / "val/images"),
        "CLOSURE": (sorted(clevr.glob("closure/*.json")), clevr / "val/images"),
    }
    if row in ("cogent", "symbolic"):
        tests |= {
            name: ([BUILD / name / "questions.json"], BUILD / name / "images") for name in ("valA", "valB")
        }
    modules = None if row == "symbolic" else symvqa.load_modules(BUILD / "runs" / row)
    for name, (paths, images) in tests.items():
        files = list(map(symvqa.read_questions, paths))
        if modules:
            maps = FeatureMaps(images, modules.domain, modules.backbone)
            report = evaluate(files, maps, run=partial(run_modules, modules))
        else:
            report = evaluate(files, ImageFolder(images, symvqa.load_perception()))
        low, high = bootstrap_interval(report.marks.right, report.marks.scene)
        print(
            f"{row}, {name}: {report.accuracy:.1%} of {report.scored.total():,} ({low:.1%} to {high:.1%})",
            flush=True,
        )
        if name == "validation" and row not in ("symbolic", "iep"):
            print(f"{row}:", attention_on_masks(modules, maps, report, clevr / "val/scenes.json"), flush=True)


def score_from_text(row, clevr):
    """The parser of 180 programs with the modules of `tbd`, or both after REINFORCE."""
    parser, modules = {"parser": ("parser", "tbd"), "reinforce": ("reinforce/parser", "reinforce")}[row]
    parser, modules = (
        symvqa.load_parser(BUILD / "runs" / parser),
        symvqa.load_modules(BUILD / "runs" / modules),
    )
    files = [symvqa.read_questions(BUILD / "val/questions.json")]
    maps = FeatureMaps(clevr / "val/images", modules.domain, modules.backbone)
    report = evaluate(files, maps, read=parser.parse, run=partial(run_modules, modules))
    print(
        f"{row}, validation from text: {report.accuracy:.1%}; no answer: {dict(report.failures)}", flush=True
    )


def main():
    parser = Options(__doc__, [*NEEDS, "clevr/closure"])
    parser.add_argument("rows", nargs="*", metavar="ROW")
    arguments = parser.parse_args()
    use_cache()
    make_data(clevr := arguments.data / "clevr")
    rows = configs(clevr)
    for row in arguments.rows or [*rows, "symbolic"]:
        if row != "symbolic":
            start = time.process_time()
            last = fit(make_task(rows[row]), rows[row], BUILD / "runs" / row)
            minutes = (time.process_time() - start) / 60
            print(f"{row}: held out {last['validation']}, in {minutes:.1f} CPU minutes")
        (score_from_text if row in ("parser", "reinforce") else score)(row, clevr)


if __name__ == "__main__":
    main()
