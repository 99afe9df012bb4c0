"""Lowering, packing, scenes and the one interpreter, in JAX."""
