"""The formats that are read. A file is of the first one that recognises it."""

from symvqa.datasets.clevr.format import CLEVR
from symvqa.datasets.detections.format import DETECTIONS
from symvqa.datasets.gqa.format import GQA
from symvqa.datasets.iep.format import IEP
from symvqa.datasets.nlvr2.format import NLVR2
from symvqa.datasets.refplus.format import REFPLUS
from symvqa.datasets.superclevr.format import SUPERCLEVR
from symvqa.datasets.visual_genome.format import VISUAL_GENOME

FORMATS = (IEP, NLVR2, GQA, VISUAL_GENOME, DETECTIONS, REFPLUS, SUPERCLEVR, CLEVR)
