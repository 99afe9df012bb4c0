"""A scene file is `{"scenes": [...]}` in CLEVR's format, a list of scenes, or one scene. Case is ignored.

| field of an object | meaning |
|---|---|
| an attribute | A value, or values with probabilities. One that is not exclusive may be a list |
| `attributes` | Values of any attributes: a list of words, words with probabilities, or values by attribute |
| `confidence` | That it exists: 1 if absent, and refused if null |
| `id`, `box` | Reported in results. A box is (x0, y0, x1, y1) |
| `3d_coords`, `position` | For `nearest` and unlisted relations. Large map coordinates keep their precision |
| `sort` | By default the domain's first |

Probabilities that sum to within 0.02 of 1 are normalised, and an optional attribute's remainder is `none`.
`score`, `conf`, `probability`, `prob`, `existence` and `objectness` all mean `confidence`.

| field of a scene | meaning |
|---|---|
| `objects` | A list |
| `relationships[r][i]` | The objects that are `r` of object i, as indices, or indices with probabilities |
| `directions` | By relation, vectors that replace the domain's `world` |
| `width`, `height` | Of the picture, for regions |
| `unknown` | Optional attributes that it lacks, so that their absence does not mean `none` |
| `image_filename`, `image_id`, `image_index`, `split` | What questions are joined on |

A required attribute that no object has is unknown, and a program that names it gets `missing_facts`.
"""
