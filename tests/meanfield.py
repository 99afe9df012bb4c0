"""The entry points that take a semantics, on the vector machine unless a test names another."""

from functools import partial

import symvqa

pack = partial(symvqa.pack, semantics="meanfield")
run = partial(symvqa.run, semantics="meanfield")
