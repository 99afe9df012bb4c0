"""The formats of detectors and of annotated boxes, which have scenes and no questions."""

from symvqa.datasets.detections.files import DetectedScenes, has_detections
from symvqa.datasets.format import Format

DETECTIONS = Format("detections", "coco", has_scenes=has_detections, read_scenes=DetectedScenes)
