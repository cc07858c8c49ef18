"""What tells a retry from another event, for training and for advice on `unique`."""
