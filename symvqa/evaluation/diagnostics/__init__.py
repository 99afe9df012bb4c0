"""The metrics that run questions again."""
