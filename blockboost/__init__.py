"""Deduplication and record linkage with boosted hash codes."""
