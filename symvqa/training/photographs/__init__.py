"""Training the scorer of photographs from answers."""
