"""Training a parser from programs, from answers, or from both."""
