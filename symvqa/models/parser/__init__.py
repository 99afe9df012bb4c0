"""The program generator: English questions to programs."""
