"""CLEVR-Ref+ (Liu et al., 2019): expressions that refer to sets of objects in CLEVR's scenes."""
