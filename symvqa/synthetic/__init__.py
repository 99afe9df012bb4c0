"""Generated data: scenes, questions and images.

Names load on first use, so that the command line starts quickly and only pictures need JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symvqa.synthetic.dataset import Example, Summary, examples, generate
    from symvqa.synthetic.options import SceneOptions
    from symvqa.synthetic.questions import QuestionOptions
    from symvqa.synthetic.rendering import render

__all__ = ["Example", "QuestionOptions", "SceneOptions", "Summary", "examples", "generate", "render"]

_HOMES = {"SceneOptions": "options", "QuestionOptions": "questions", "render": "rendering"}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'dataset')}"), name)
