"""Readers that turn other people's files into programs and scenes."""
