"""Text-NMN (Gupta et al. 2020) on symvqa: answer questions about passages, and score each module's attention.

With `--data FOLDER` it cross-validates over the DROP passages in FOLDER/annotated.json, which has the format
of `sample.json`. Without, it learns the questions about the passage in `sample.json` and shows its answers.
It needs `pip install equinox` and symvqa's `photos` extra, and downloads all-MiniLM-L6-v2 (90 MB).

- Scenes. Rules cut a passage into names and events. An event has at most one number or date.
- Programs. Modules are `def`s, and make the 17 programs of programs.py, such as
  `find(a) | filter(b) | max_num | relocate`. A question's type is given. Patterns cut out its phrases.
- Scores. A small network on the frozen encoder scores each phrase against each object.
- Training. Measurements cannot be traced, so `loss` would compile for every passage. The gradient is instead
  each fact's posterior less its prior. Supervising modules adds their marked spans as evidence.
- Faithfulness, where lower is better, is minus the log of a module's attention on each marked span (at least
  1e-6), summed over spans. An object spreads its probability evenly over its tokens. Only the oracle sees the
  spans of test questions.

The rules and patterns were written with the annotated passages and questions in view, so its figures in
docs/results.md are not comparable with published ones.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from tqdm import tqdm

try:
    import drop
    import scoring
    from faithfulness import MODULES, cross_entropies
    from scenes import Grounding
    from training import Example, marks, train
except ModuleNotFoundError as error:
    raise SystemExit(f"{error}; run `pip install equinox --editable '.[photos]'`") from None

SAMPLE = Path(__file__).with_name("sample.json")
FOLDS = 5


def examples(passages):
    """For each passage that `drop.read` gives, a list."""
    return [
        [
            Example(grounding := Grounding(question), scoring.inputs(grounding), gold)
            for question, gold in pairs
        ]
        for pairs in tqdm(passages, "encoding", disable=None)
    ]


def splits(passages, folds, seed):
    """For each fold, the examples to train on and those to test on. They share no passage."""
    fold_of = np.random.default_rng(seed).permutation(len(passages)) % folds
    placed = [(fold, example) for fold, some in zip(fold_of, passages, strict=True) for example in some]
    return [
        ([e for fold, e in placed if fold != held], [e for fold, e in placed if fold == held])
        for held in range(folds)
    ]


def measure(example, logits):
    grounding, _, gold = example
    modules = cross_entropies(grounding, logits, gold)
    return {"F1": 100 * drop.f1(grounding.answer(logits), gold.answers), **modules}


def cross_validate(passages, *, steps, seed):
    """For each system, each question's measures."""
    found = defaultdict(list)
    for training, testing in tqdm(splits(passages, FOLDS, seed), "folds", disable=None):
        found["word overlap"] += [measure(e, e.inputs.overlap) for e in testing]
        for system, supervised in (("answers only", False), ("answers and modules", True)):
            scorer = train(training, supervised=supervised, steps=steps, seed=seed)
            found[system] += [measure(e, scoring.logits_of(scorer, e.inputs)) for e in testing]
        # This one is told the test questions' spans. It shows what the rules that make scenes leave possible.
        found["oracle"] += [measure(e, e.inputs.overlap + marks(e.grounding, e.gold)) for e in testing]
    return found


def report(found):
    table = Table("", *found, caption="Modules: cross-entropy on the marked spans. Lower is better.")
    for name in ("F1", *MODULES):
        means = (np.mean([row[name] for row in rows if name in row]) for rows in found.values())
        table.add_row(name, *(f"{mean:.1f}" for mean in means))
    Console().print(table)


def demonstrate(*, steps, seed):
    [sample] = examples(drop.read(SAMPLE))
    scorer = train(sample, supervised=True, steps=steps, seed=seed)
    print(" ".join(sample[0].grounding.passage.tokens), "\n\nAfter training on these same questions:")
    for grounding, inputs, gold in sample:
        phrases = ", ".join(f"{name}: {' '.join(words)}" for name, words in grounding.phrases.items())
        answer = grounding.answer(scoring.logits_of(scorer, inputs))
        print(f"\n{grounding.question.text}\n  {grounding.program}  # {phrases}")
        print(f"  {answer} (F1 {100 * drop.f1(answer, gold.answers):.0f})")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder with annotated.json")
    parser.add_argument("--steps", type=int, default=150, help="of training, each on 16 questions")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    if options.data is None:
        return demonstrate(steps=options.steps, seed=options.seed)
    path = options.data / "annotated.json"
    try:
        passages = drop.read(path)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        parser.error(f"cannot read {path} in the format of {SAMPLE}: {type(error).__name__}: {error}")
    if len(passages) < FOLDS:
        parser.error(f"{FOLDS} folds need as many passages, and {path} has {len(passages)}")
    print(f"{sum(map(len, passages))} questions on {len(passages)} passages, by cross-validation")
    return report(cross_validate(examples(passages), steps=options.steps, seed=options.seed))


if __name__ == "__main__":
    main()
