"""GQA's question files, programs and scene graphs."""
