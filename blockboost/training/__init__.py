"""From unlabelled records to a model."""
