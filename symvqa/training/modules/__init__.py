"""Training neural modules, alone or with a parser."""
