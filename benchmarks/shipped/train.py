"""Train one of the shipped models again, or CCO on GQA. These need data that the checkout does not have.

    python -m benchmarks.shipped.train NAME --data DIR --out DIR

Run it again to go on after an interruption. In the configs of this folder, `$data` is --data, `$here` is
this folder and `$build` is the checkout's build/.
"""

import tempfile
from pathlib import Path
from string import Template

from benchmarks.command_line import ROOT, Options, stop
from benchmarks.photographs import photographs_data
from symvqa import InputError
from symvqa.cli.cache import use_cache
from symvqa.training import train

HERE, BUILD = Path(__file__).resolve().parent, ROOT / "build"
NEEDS = {
    "parser": ("clevr/templates", "clevr/human_questions.txt"),
    "photograph-parser": ("gqa/train/forms.tsv", "gqa/train/programs.json", "gqa/train/daquar_questions.txt"),
    "photographs": (*photographs_data.NEEDS, "gqa/train/images", "coco/images"),
    "perception": tuple(
        f"clevr/{split}/{name}" for split in ("extra", "train") for name in ("scenes.json", "images")
    ),
    "cco-gqa": (
        "gqa/release/train_balanced_questions.json",
        "gqa/release/val_balanced_questions.json",
        "gqa/release/objects/gqa_objects_info.json",
        "glove/glove.6B.300d.txt",
    ),
}


def write_config(name, data, folder):
    """A copy of a config in `folder`, with its places filled in."""
    places = {"data": data.as_posix(), "here": HERE.as_posix(), "build": BUILD.as_posix()}
    path = Path(folder, f"{name}.toml")
    path.write_text(Template((HERE / path.name).read_text("utf-8")).substitute(places), "utf-8")
    return path


def main():
    parser = Options(__doc__, lambda given: NEEDS[given.name])
    parser.add_argument("name", choices=NEEDS)
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets the model; by default build/NAME")
    given = parser.parse_args()
    use_cache()
    stages = {given.name: given.out or BUILD / given.name}
    if given.name == "perception":
        stages = {"perception": BUILD / "perception-network", "perception-inspector": stages["perception"]}
    if given.name == "photographs":
        photographs_data.write_questions(given.data, BUILD / "photographs-data")
    with tempfile.TemporaryDirectory() as scratch:
        for name, out in stages.items():
            try:
                last = train(write_config(name, given.data, scratch), out, resume=True, progress=True)
            except InputError as error:
                stop(error)
            print(f"{name}: {last.get('validation', {})}, saved in {out}")


if __name__ == "__main__":
    main()
