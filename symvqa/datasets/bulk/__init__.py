"""Packs many CLEVR programs at once.

A data set has few shapes of program and many choices of concepts. Each shape is lowered once, with
placeholders for its concepts, and array operations fill those in for every question.
"""
