"""Questions from a folder of templates in CLEVR's format."""

from functools import partial
from pathlib import Path

from symvqa.synthetic.questions.families import Family
from symvqa.synthetic.questions.templates.files import read_folder
from symvqa.synthetic.questions.templates.instances import instantiate


def template_families(folder: Path) -> list[Family]:
    """One family for each template, numbered in the order of the files' names."""
    templates, synonyms = read_folder(Path(folder))
    return [
        Family(number, name, partial(instantiate, template, synonyms))
        for number, (name, template) in enumerate(templates.items())
    ]
