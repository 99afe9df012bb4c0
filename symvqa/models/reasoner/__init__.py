"""Concepts, operation weights and counts that are learned through the executor."""
