"""The domain `superclevr` reads Super-CLEVR (Li et al.) and Super-CLEVR-3D (Wang et al.).

Values and predictions are spelt as the data sets' answers are (`"school bus"`, `"front left wheel"`), and
their ids (`school`, `wheel_front_left`, `left_pose`) are synonyms.

| attribute | of | values |
|---|---|---|
| `shape` | objects | The vehicles, under `car`, `bus`, `motorbike`, `aeroplane` and `bicycle` |
| `color`, `size`, `material` | objects and annotated parts | CLEVR's |
| `pose` | objects | `front`, `back`, `left` or `right` within 30°, and otherwise none |
| `visibility` | both | `clear`, or under `occluded`, `"partly occluded"` and `"fully occluded"` |
| `name` | parts | The parts, under names with no position, such as `wheel` and `door` |
| `annotation` | parts | `annotated`, if the part is in its object's `parts` |
| `spelling` | parts | `"position first"` or `"position last"`, for `left_mirror` and `mirror_left` |

Translated programs keep the quirks of the authors' engine: part filters match within ids, and
`filter_occluder` ignores its input. But that engine keeps only the last part that an object hides, where
`hidden_by` gives them all, so a few of its questions are ambiguous here. The readers were checked on output
of the authors' generators, with synthetic occlusion, and not on the released question files.
"""
