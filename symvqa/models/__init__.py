"""Flax NNX models that feed the executor."""
