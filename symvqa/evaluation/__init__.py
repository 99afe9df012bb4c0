"""Scoring answers against a data set. The names here take any system's predictions, and run no program.

They take lists or any library's arrays, and read NaN as None. A wrong kind of argument raises `InputError`.
"""

from symvqa.datasets.gqa.metrics import gqa_metrics, ood_accuracy, ood_split, read_choices
from symvqa.datasets.nlvr2.gold_boxes import read_gold_boxes
from symvqa.evaluation.calibration import calibration_error, reliability
from symvqa.evaluation.diagnostics.perturbations import drop_relation_words, without_relations
from symvqa.evaluation.grounding import ModuleOutput, attention, attention_centres, faithfulness
from symvqa.evaluation.pruning import pruned
from symvqa.evaluation.robustness import distribution_degrade, relative_degrade
from symvqa.evaluation.scores import (
    are_right,
    context_swap,
    contrast_consistency,
    entanglement,
    relations_dropped,
    set_iou,
)
from symvqa.evaluation.true_scenes import drawn_boxes

__all__ = [
    "ModuleOutput", "are_right", "attention", "attention_centres", "calibration_error", "context_swap",
    "contrast_consistency", "distribution_degrade", "drawn_boxes", "drop_relation_words", "entanglement",
    "faithfulness", "gqa_metrics", "ood_accuracy", "ood_split", "pruned", "read_choices", "read_gold_boxes",
    "relations_dropped", "relative_degrade", "reliability", "set_iou", "without_relations",
]  # fmt: skip
