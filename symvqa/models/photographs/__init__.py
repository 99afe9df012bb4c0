"""From photographs to soft scenes with no training, by the open-vocabulary detector OWL-ViT."""
