"""Questions are generated with their programs and answers, and every one is well posed.

A singular description fits exactly one object, and a plural one at least two. A superlative has a rival, and
"the nearest" wins by a factor of 1.25 in distance. Without any one relation or clause, a description would
fit more objects, and not just those already named: there is no "Is there a red cube left of the red cube?".
"""

from symvqa.synthetic.questions.generator import QuestionGenerator
from symvqa.synthetic.questions.options import QuestionOptions

__all__ = ["QuestionGenerator", "QuestionOptions"]
