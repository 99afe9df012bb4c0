"""Training perception from scene labels and from answers."""
