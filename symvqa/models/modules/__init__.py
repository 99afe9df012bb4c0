"""Neural modules: programs run over a feature map, with no objects."""
