"""The typed IR to straight-line instructions, in plain Python."""
