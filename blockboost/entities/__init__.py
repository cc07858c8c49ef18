"""From pairs to entities: which records describe the same thing."""
