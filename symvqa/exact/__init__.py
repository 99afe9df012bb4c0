"""The exact engine grounds a program over a scene's facts, as decision diagrams or in sampled worlds.

Facts that are certain are constants, and cost nothing. A symmetric relation has one variable for both
directions. Variables are ordered object by object. A referent's variables come before any object's, which
keeps chains of hops small. The objects of a long sum are ordered by place value, so that a diagram has to
remember only a carry.

When the presuppositions fail, the status says how the step that is likeliest to fail does so. Reading a
diagram out of OxiDD writes a file in the temporary folder, and removes it.
"""
