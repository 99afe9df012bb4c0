"""Generated data: scenes, questions and images."""
