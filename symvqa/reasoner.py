"""Concepts and operation weights that were learned from answers: the model, its inputs and its parts."""

from symvqa.datasets.inputs.features import Things
from symvqa.datasets.inputs.located import patches_at
from symvqa.models.concepts import ConceptEmbeddings
from symvqa.models.reasoner.answering import answer
from symvqa.models.reasoner.counting import GraphCount, LayerCount, SumCount
from symvqa.models.reasoner.network import Reasoner
from symvqa.models.reasoner.weights import OperationWeights

__all__ = [
    "ConceptEmbeddings", "GraphCount", "LayerCount", "OperationWeights", "Reasoner", "SumCount",
    "Things", "answer", "patches_at",
]  # fmt: skip
