"""Scoring answers against a data set."""
