"""`--scenes`, `read_scenes` and `read_detections` read these files of boxes.

| file | classes | scenes |
|---|---|---|
| COCO's results, of boxes or masks | Category ids | One for each image that has a record |
| COCO's instance or panoptic annotations | Its own `categories` | One for each of its `images` |
| Ultralytics' `to_json()`, YOLOv5's `pandas().xyxy` records | `name` | One for each list |
| A Transformers pipeline's list | `label` | One for each list |
| A YOLO label file, or a folder of them | Numbers from 0 | One for each file, named as it is |

A mask, an outline or an oriented box stands for its bounding box. An annotated image with a crowd (`iscrowd`)
answers no question. A domain that has `[categories]` or is open gains the classes that annotations or a YOLO
data set name, unless one is a hypernym of the domain, which is refused. Over `coco`, `[]` is one empty scene.

An image with no record is an empty scene, in `eval` and for `--image-id`. `eval` refuses a file that has none
of the questions' images. To use other thresholds there, convert with `read_detections` and `save_scenes`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from symvqa.datasets.detections import coco, ultralytics
from symvqa.datasets.detections.boxes import Thresholds
from symvqa.datasets.detections.results import records_from_results
from symvqa.datasets.documents import Document, PathLike
from symvqa.datasets.files import fields
from symvqa.datasets.garbage import uncollected
from symvqa.datasets.joining import Key, is_anonymous, join, same_id
from symvqa.datasets.scenes.arrays import image_fields, images_of, slots_for
from symvqa.datasets.scenes.records import Numbering, SceneRecords
from symvqa.language.domain import Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, located
from symvqa.scenes.scenes import Image, Scenes


class DetectedScenes(SceneRecords):
    """A scene for each image of a file, in the order in which they first appear."""

    records: list[dict[str, Any]]

    def __init__(
        self,
        document: Document,
        domain: Domain,
        numbering: Numbering | None,
        thresholds: Thresholds | None = None,
    ) -> None:
        if ultralytics.are_labels(document):
            records, domain = ultralytics.read_labels(document, domain, numbering, thresholds)
        elif coco.are_annotations(document):
            records, domain, self.gaps = coco.read_annotations(
                document.content, domain, numbering, thresholds
            )
        elif ultralytics.are_summaries(document) or ultralytics.is_empty_list(document):
            records = ultralytics.records_from_summaries(document.content, domain, numbering, thresholds)
        else:
            rows = [document.content] if isinstance(document.content, dict) else document.content
            records = records_from_results(rows, domain, numbering, thresholds)
        self.omits_empty = not coco.are_annotations(document) and any(
            record.keys() & {"image_id", "image_filename"} for record in records
        )
        super().__init__(document.name, records, domain)

    def add_undetected(self, images: Sequence[Key]) -> int:
        added = _empty_records(images, self.images) if self.omits_empty else []
        self.records += ({**record, "complete": False} for record in added)
        self.slots += [slots_for(0)] * len(added)
        self.images += images_of(added, str)
        return len(added)


def has_detections(document: Document, domain: Domain) -> bool:
    if (
        ultralytics.are_labels(document)
        or coco.are_annotations(document)
        or ultralytics.are_summaries(document)
        or (domain.categories and ultralytics.is_empty_list(document))
    ):
        return True
    first = (
        document.content[0] if isinstance(document.content, list) and document.content else document.content
    )
    keys = fields(first).keys() if isinstance(first, dict) else set()
    return bool(keys & {"bbox", "segmentation", "category_id"}) and "objects" not in keys


@uncollected()
def read_detections(
    path: PathLike,
    domain: DomainLike = "coco",
    *,
    numbering: Numbering | None = None,
    images: Iterable[Image | int | str] = (),
    min_score: float | None = None,
    duplicate_iou: float | None = None,
    slots: int | None = None,
) -> Scenes:
    """Read a scene for each image of a file of detections or annotations.

    Args:
        path: COCO's results or annotations, Ultralytics' JSON, or a YOLO label file or folder.
        domain: a domain, or what `load_domain` takes. Its first attribute is the class.
        numbering: what the class numbers are, as in `from_detections`, if not what the format says.
        images: ids, or `questions.images`. Those of which the file has no box follow, as empty scenes.
        min_score: drops every box that scores less. By default only a detector's padding is dropped.
        duplicate_iou: the IoU above which boxes of one class are one object. 1 merges nothing.
        slots: the number of objects to pad to.
    """
    document, domain = Document(path), load_domain(domain)
    wanted = [image if isinstance(image, Image) else Image(None, image) for image in images]
    with located(path):
        if ultralytics.is_empty_list(document):
            if not wanted:
                raise InputError("it has no detections")
            found = SceneRecords(document.name, _empty_records(wanted, []), domain)
        elif not has_detections(document, domain):
            raise InputError(
                "expected a list of detections, each with `image_id`, `category_id`, `bbox` and `score`"
            )
        else:
            found = DetectedScenes(document, domain, numbering, Thresholds(min_score, duplicate_iou))
            found.add_undetected(wanted)
    return found.scenes(range(len(found.records)), slots).on_device()


def _empty_records(wanted: Sequence[Key], images: Sequence[Image]) -> list[dict[str, Any]]:
    """A scene for each wanted image that a results file has no row for: nothing was detected in it."""
    distinct = list(dict.fromkeys(wanted))
    absent: dict[Any, Image] = {}
    for key, position in zip(distinct, join(distinct, images, lambda _: "a question"), strict=True):
        if position < 0 and not is_anonymous(image := Image(*key)):
            absent.setdefault((image.filename or same_id(image.id or 0), image.split), image)
    return [{**image_fields(image), "objects": []} for image in absent.values()]
