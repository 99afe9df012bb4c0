"""Generated data: scenes, questions and images.

Names load on first use, so that the command line starts quickly and only pictures need JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
