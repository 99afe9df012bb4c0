"""A ray tracer for scenes in CLEVR's format."""

from symvqa.synthetic.rendering.images import Rendering, render, render_many

__all__ = ["Rendering", "render", "render_many"]
