"""From pairs to answers: which records are one entity, and which messages are duplicates."""
