"""The exact engine: a program grounded over a scene's facts, as decision diagrams or in sampled worlds."""
