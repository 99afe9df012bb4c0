"""Packs many programs at once.

A data set has few shapes of program and many choices of words. Each shape is lowered once, as a template with
placeholders for its descriptions and relations, and array operations fill those in for every program.
Whatever a template cannot stand for is lowered by itself.
"""
