"""Measure the question generator: its speed, its memory, and how much the text gives away."""

import math
import re
import resource
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from benchmarks.command_line import Options
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions
from symvqa.synthetic.scenes import sample_scenes

SETTINGS = ({}, {"redundancy": "rd-"}, {"redundancy": "rd+"}, {"length": "short"}, {"length": "long"})


def measure_speed(scenes, **options):
    start = time.process_time()
    ask = QuestionGenerator(QuestionOptions(**options))
    ready = time.process_time()
    questions = [question for scene in scenes for question in ask(scene)]
    speed = len(questions) / (time.process_time() - ready)
    nodes = [question["program"] for question in questions if "program" in question]
    steps = [node["function"] for program in nodes for node in program]
    filters = sum(step.startswith("filter") for step in steps)
    name = ", ".join(str(value) for key, value in options.items() if key != "templates") or "default"
    print(
        f"  {name:8} {speed:6,.0f} questions/s, start {ready - start:.2f} s, {len(ask.families)} families, "
        f"{len(questions) / len(scenes):.2f} a scene; {len(nodes) / len(questions):.0%} as nodes, with "
        f"{len(steps) / len(nodes):.1f} steps and {filters / len(nodes):.1f} filters"
    )
    return questions


def features(text):
    words = re.findall(r"[\w-]+", text.lower())
    return [*words, *pairwise(words), len(words)]


def blind_guesses(seen, unseen):
    """Right answers of naive Bayes on the words, pairs of words and length of one family's questions."""
    counts = defaultdict(Counter)
    for question in seen:
        counts[question["answer"]].update(features(question["question"]))
    answers = Counter(question["answer"] for question in seen)
    vocabulary = len(set().union(*counts.values()))
    totals = {answer: found.total() + vocabulary for answer, found in counts.items()}

    def guess(text):
        said = features(text)
        return max(
            answers,
            key=lambda a: math.log(answers[a]) + sum(math.log((counts[a][f] + 1) / totals[a]) for f in said),
        )

    return sum(guess(question["question"]) == question["answer"] for question in unseen)


def measure_giveaway(questions):
    """Learn from the first 80% of each family and guess the rest, with and without the text."""
    families = defaultdict(list)
    for question in questions:
        families[question["question_family_index"]].append(question)
    tested = by_family = by_text = 0
    for family in families.values():
        cut = math.ceil(0.8 * len(family))
        seen, unseen = family[:cut], family[cut:]
        commonest = Counter(question["answer"] for question in seen).most_common(1)[0][0]
        tested += len(unseen)
        by_family += sum(question["answer"] == commonest for question in unseen)
        by_text += blind_guesses(seen, unseen)
    print(f"  blind: {by_family / tested:.1%} from the family, {by_text / tested:.1%} with the text as well")


def measure_types(questions):
    types = defaultdict(Counter)
    for question in questions:
        types[question["program"][-1]["function"]][question["answer"]] += 1
    shares = (f"{name} {max(found.values()) / found.total():.1%}" for name, found in sorted(types.items()))
    print(f"  commonest answer: {', '.join(shares)}")


def measure_memory(count, templates):
    ask = QuestionGenerator(QuestionOptions(templates=templates))
    for done, scene in enumerate(sample_scenes(0, count), 1):
        ask(scene.to_clevr())
        if done in (1000, count):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"peak memory after {done:,} scenes: {peak:.1f} MB")


def main():
    parser = Options(__doc__)
    parser.add_argument("--scenes", type=int, default=2000)
    parser.add_argument("--templates", type=Path, help="a folder of templates, to measure as well")
    parser.add_argument("--memory", action="store_true", help="measure memory alone, of one source")
    arguments = parser.parse_args()
    if arguments.memory:
        measure_memory(arguments.scenes, arguments.templates)
        return
    scenes = [scene.to_clevr() for scene in sample_scenes(0, arguments.scenes)]
    for templates in dict.fromkeys([None, arguments.templates]):
        print("templates" if templates else "grammar")
        for setting in SETTINGS if templates else (*SETTINGS, {"language": "full"}):
            questions = measure_speed(scenes, templates=templates, **setting)
            if not setting:
                measure_giveaway(questions)
                if templates:
                    measure_types(questions)


if __name__ == "__main__":
    main()
