"""The stage after the worker: entity ids and the topic without duplicates."""
