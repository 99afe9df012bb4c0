"""The vector machine: lowering, packing and one interpreter over soft sets, in JAX."""
