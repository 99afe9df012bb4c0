"""Soft scenes as arrays. Scenes that are made from NumPy arrays or files need no JAX."""
