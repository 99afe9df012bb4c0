"""Visual Genome's files of objects, attributes, relationships and scene graphs."""
