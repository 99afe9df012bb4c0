"""`minmax` (NS-CL) and `additive` (CCO): the published arithmetic on logits, on the same machine."""
