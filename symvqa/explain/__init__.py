"""Traces of a run, for terminals, notebooks and browsers."""

from symvqa.explain.attention import attention_trace
from symvqa.explain.traces import Trace
from symvqa.explain.tracing import trace

__all__ = ["Trace", "attention_trace", "trace"]
