"""A neuro-symbolic probabilistic program executor.

`__init__.pyi` lists the public names. They load on first use, so that checking a program does not import JAX.
"""

from importlib import import_module as _import_module
from typing import Any as _Any

import lazy_loader as _lazy_loader

from symvqa.inference.origins import Traceable as _Traceable

_public, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> _Any:
    # These are not in `__all__`, or `from symvqa import *` would need PyTorch and Flax.
    is_package = name in ("evaluation", "reasoner", "synthetic", "torch", "training")
    return _import_module(f"symvqa.{name}") if is_package else _public(name)


def _trace(*arguments: _Any, **options: _Any) -> _Any:
    from symvqa.explain import trace

    return trace(*arguments, **options)


_Traceable.tracer = _trace
