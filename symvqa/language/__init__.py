"""Domains, the parser, the typed IR and the reference interpreter, in plain Python."""
