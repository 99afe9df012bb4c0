"""`minmax` (NS-CL) and `additive` (CCO) run the published arithmetic on logits.

A concept's logit is its log-odds in the scene. A reasoner's scores are taken as they are, and calibrated for
the kind of step that reads them: select, filter or relate, query or choose, and verify or related.

These choices are ours:

- Under `minmax` a weight interpolates between a step's input and its result. Under `additive` it may be up
  to 100.
- A certain fact has the logit ±1,000, and no sum revives an object that is certainly out.
- An object's relation to itself is -10.
- `same` and `==` take the odds that two softmaxes agree. `same` of a set first takes its softmax.
- `relate` of a set is max_i min(s_i, R_ij), and a hypernym is its best value.
- Scores are pooled, where CCO pools embeddings.

`where`, `nearest`, `distinct`, `repeated`, `commonest` and `rarest` are not defined, and are refused.
"""
