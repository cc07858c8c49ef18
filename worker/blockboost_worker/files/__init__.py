"""Reads files of records, runs them through a model, and writes the results."""
