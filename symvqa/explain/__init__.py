"""Traces of a run, for terminals, notebooks and browsers."""

from symvqa.explain.tracing import Trace, trace

__all__ = ["Trace", "trace"]
