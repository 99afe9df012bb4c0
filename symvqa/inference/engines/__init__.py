"""Results and likelihoods from each engine, and the default semantics' choice between them."""
