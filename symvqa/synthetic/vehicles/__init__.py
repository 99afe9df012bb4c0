"""Scenes and questions about simple vehicles, in the format of Super-CLEVR-3D."""
