"""The renderer is a ray tracer with soft shadows from four lamps, and one approximate reflection.

Metal has brushed highlights. CLEVR jitters its lamps and does not record where, so a render of an official
scene differs from the official image in its lighting. Images use all cores, and scenes and questions one.
"""

from symvqa.synthetic.rendering.images import Rendering, render, render_many

__all__ = ["Rendering", "render", "render_many"]
