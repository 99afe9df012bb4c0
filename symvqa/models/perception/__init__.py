"""From pixels to soft scenes."""
