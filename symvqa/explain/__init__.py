"""Traces of a run, for terminals, notebooks and browsers."""
