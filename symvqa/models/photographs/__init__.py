"""The frozen open-vocabulary detector OWL-ViT, and a small scorer that turns its output into scenes.

OWL-ViT, written here in Flax NNX, reads an image at 768x768. It gives 576 boxes, each with an embedding that
scores any text. A word is scored by its use in the program, as CCO calibrates concepts for each kind of
module: counted, tested, chosen between, referred to, queried or compared. So "the man" is the most salient
one, while a count of men takes in the faintest. Each trained word also has CCO's magnitude and bias. Unlike
CCO, the scorer reads text similarities, and learns no concept vectors over object features.

- **That a box is a noun** comes from a perceptron over 23 features: its score above the image's level, its
  lead over other names, its size, and its overlap with better boxes. A class takes its best member.
- **An object's name** comes from its scores, and from how often each name is said, alone and with the
  program's relations and values.
- **Attributes** come from the box's embedding and size, what is usually said of such a thing, and for colours
  its pixels. `hposition` and `vposition` come from its centre.
- **`location`, `room`, `sport` and the weather** come from the best box for telling words, such as `ceiling`.
- **Relations** that have a box rule follow it, in a count or a closed domain. Otherwise learned weights
  combine a layout of the two boxes, which the phrase's words choose, 13 plainer measures, and how often such
  things are so related. An unknown phrase means touching.

Frequencies are counted from GQA's training programs, and a word borrows those of its neighbours in the
embedding space. The layouts' formulas and `lexicon.toml` are model-labelled. The loss is -log P(answer |
presuppositions) under `meanfield`. For a yes-or-no question of GQA's, `eval` starts a relation from one
`pick` of its description. If no world fits a description, as with "the black and white cat", each step gets
an operation weight of 0.8.

**Domains.** In `nlvr2`, a program's phrases are concepts, and one that reads as a noun gets boxes of its own.
In your own domain, `_` in a name is a space, and attributes and relations are scored by their words. A domain
whose first attribute is a colour, size or material is refused.

**Caches.** The last 512 encodings are kept in memory, by their pixels, and `--encodings` takes 1.2 MB for
each on disk. Each word is embedded once, and kept in the user's cache folder.

**Limits.** One of two things that mostly overlap may be missed, and a faint thing that is present may be
refused as a referent. SigLIP (for attributes), DINOv2 (for names) and DETR (for counts) were tried untuned on
small samples, and did no better than OWL-ViT.

**Credit.** OWL-ViT is by Minderer et al., "Simple Open-Vocabulary Object Detection with Vision Transformers"
(2022). Google publishes it under Apache-2.0, and it is not part of this package. GQA is by Hudson and
Manning, GQA-OOD by Kervadec et al., COCO by Lin et al., and CCO by Li et al.
"""
