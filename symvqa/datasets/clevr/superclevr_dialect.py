"""Super-CLEVR's functions in terms of CLEVR's, and how its files and its domain are recognised."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from symvqa.language.domain import Domain
from symvqa.language.domain_file import shipped_names
from symvqa.language.errors import InputError
from symvqa.language.text import fold

OTHER_DOMAIN = 'is Super-CLEVR\'s; give `--domain superclevr`, or in Python `domain="superclevr"`'
LOST_VALUES = (
    "Super-CLEVR's generator loses them when `--instances_per_template` is above 1, so generate the file "
    "with 1"
)

FUNCTIONS = {
    "object2part": "relate[part_of] filter_annotation[annotated]",
    # The filter keeps everything. It is there so that a scene with no `occlusion` gives no answer.
    "object2part_all": "relate[part_of] filter_visibility[any visibility]",
    "part2object": "relate[owner_of]",
    "uniquepart": "unique",
    "filter_objectcategory": "filter_shape[*]",
    "partfilter_color": "filter_color[*]",
    "partfilter_material": "filter_material[*]",
    "partfilter_size": "filter_size[*]",
    "partfilter_partname": "filter_name[*]",
    "partquery_color": "query_color",
    "partquery_material": "query_material",
    "partquery_size": "query_size",
    "partquery_partname": "query_name",
    "query_pose": "filter_pose[any pose] unique query_pose",
    "same_pose": "relate[same_pose]",
    "vertical_pose": "relate[perpendicular_pose]",
    "opposite_pose": "relate[opposite_pose]",
    "filter_occludee": "filter_visibility[occluded]",
    # The authors' engine ignores this function's input.
    "filter_occluder": "scene relate[occluding]",
    "relate_occluded": "relate[occluding]",
    "relate_occluding": "relate[occluded_by]",
    "partfilter_occludee": "filter_visibility[occluded]",
    "partquery_occlusion": "filter_visibility[occluded] exist",
    "relate_part_occluded": "relate[hiding]",
    "relate_occluding_part": "relate[hidden_by]",
}
"""Each takes one step and passes it through these in turn. `*` is the value that it is given."""

_POSITIONS = frozenset(("left", "right", "front", "back", "center", "mid"))


def is_superclevr(domain: Domain) -> bool:
    """It goes by the vocabulary, so that a user's copy of the domain file counts, whatever its name."""
    return all(word in domain.names for word in ("part_of", "hiding", "spelling", "annotation"))


def pipeline(function: str, values: Sequence[str]) -> str:
    """A function's entry in `FUNCTIONS`, with what the spelling of a part's id adds."""
    where = spelling(values[0]) if function == "partfilter_partname" and values else None
    return FUNCTIONS[function] + (f" filter_spelling[{where}]" if where else "")


def spelling(part: str) -> str | None:
    """Where a part's id has its position, if it has one.

    >>> spelling("left_mirror"), spelling("exhaust_left_s"), spelling("gas_tank")
    ('position first', 'position last', None)
    """
    first, *rest = fold(part).split("_")
    return "position first" if first in _POSITIONS else "position last" if _POSITIONS & set(rest) else None


def check_scene_domain(record: Mapping[str, Any], domain: Domain) -> None:
    """Refuses a Super-CLEVR scene under another shipped domain. A user's own may well have its words."""
    first = (record["objects"] or [None])[0]
    vehicle = isinstance(first, Mapping) and "shape" in first and isinstance(first.get("parts"), Mapping)
    if vehicle and domain.name in shipped_names() and not is_superclevr(domain):
        raise InputError(f"this file {OTHER_DOMAIN}")


def check_question_domain(image_filename: str | None, domain: Domain) -> None:
    named = fold(image_filename or "").startswith("superclevr_")
    if named and domain.name in shipped_names() and not is_superclevr(domain):
        raise InputError(f"this file {OTHER_DOMAIN}")
