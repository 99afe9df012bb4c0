"""A detector's boxes and scores to scenes, with one object for each thing that it saw."""

from symvqa.datasets.detections.arrays import detected_scene, from_detections
from symvqa.datasets.detections.files import read_detections
from symvqa.datasets.detections.merging import RIVAL_IOU, Detection

__all__ = ["RIVAL_IOU", "Detection", "detected_scene", "from_detections", "read_detections"]
