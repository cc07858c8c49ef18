"""The pairs that a model of things learns from, and which of them are matches."""
