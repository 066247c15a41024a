"""The two recipes, for training and for segmenting."""
