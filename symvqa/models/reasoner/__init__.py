"""Concepts, operation weights and counts that are learned from answers, through the executor.

A reasoner takes each image's objects as given: feature vectors, image patches, or a scene's probabilities. It
embeds each object and each pair, with their boxes, and scores them against a vector for each concept and
relation. Relations are scored only where a question names them, and a few images at a time, so memory stays
bounded at GQA's size. Its parts come from four lines of work.

- **NS-CL** (Mao et al. 2019): concept embeddings that are trained from answers alone, and a curriculum.
- **CCO** (Li et al. 2021): calibrated concepts and operation weights. For a unit embedding e and a concept's
  vector c, the logit is (w e·c/‖c‖ + b) / 0.25. CCO adds b to the vector, and we add it to the score. Under
  `additive` and `minmax`, each kind of step has its own w and b. A BiLSTM over the program gives each step a
  weight: a sigmoid, times 1.4 under `additive`.
- **Faithful module networks** (Subramanian et al. 2020): supervision of each step's set, and the `sum`,
  `layer` and `graph` counts. The last is Zhang et al.'s (2018).
- **TbD** (Mascharka et al. 2018): an L1 penalty on the steps' memberships.

**Defaults.** Concepts are calibrated, since a learned magnitude helped under both `meanfield` and `additive`.
Operation weights are off, since under `meanfield` they cost time and gained nothing.

**Limits.** CCO's published figures need GQA's full data, and were not reproduced.
`benchmarks/shipped/cco-gqa.toml` is the config, and has run only on a miniature in the same formats. On
generated scenes, CCO's finding that commoner concepts learn longer vectors mostly did not recur. Pruning the
lightest operations first (`symvqa.evaluation.pruned`) beat random pruning under `meanfield`, but not under
`additive`, where a small weight need not mean a small effect.
"""
