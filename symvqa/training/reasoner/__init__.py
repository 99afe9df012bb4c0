"""Training a reasoner from questions and answers."""
