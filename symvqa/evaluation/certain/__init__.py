"""Answers on scenes with no uncertainty, with nothing compiled."""
