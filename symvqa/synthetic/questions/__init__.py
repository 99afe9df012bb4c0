"""Questions about scenes, with their programs and answers."""

from symvqa.synthetic.questions.generator import QuestionGenerator
from symvqa.synthetic.questions.options import QuestionOptions

__all__ = ["QuestionGenerator", "QuestionOptions"]
