"""The `symvqa` command."""
