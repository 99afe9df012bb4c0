"""Templates come from a folder in CLEVR's format, such as the official generator's `CLEVR_1.0_templates`.

- Every `.json` file at any depth holds a list of templates, each with `text`, `nodes`, `params` and
  `constraints`. Families are numbered through the files in the order of their names.
- `synonyms.json`, in the folder or beside it, gives the wordings of each value. `metadata.json` is not read:
  parameters are of type `Size`, `Color`, `Material`, `Shape` or `Relation`, with CLEVR's values.
- Nodes are CLEVR's functions, and the compounds `filter` and `relate_filter`, each also with `_unique`,
  `_count` or `_exist`. A parameter in two nodes has one value.
- Constraints are `NULL` (no value), `NEQ` (two parameters differ) and `OUT_NEQ` (two nodes' results differ).
- `[words]` in a text are optional. A text must say every parameter that can have a value.

Each template is first checked, and tried on 100 fixed scenes. It is an error if one is malformed, or if
10,000 attempts cannot make it well posed. One that seldom has the requested `length` is left out. One with
only one possible answer is asked at 2% of the usual rate. The first of the official
`compare_integer.json` is one: it asks whether two counts are equal, and its `OUT_NEQ` says that they differ.
"""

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
