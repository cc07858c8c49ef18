"""From the input topics, or the journal, to batches for the worker or for training."""
