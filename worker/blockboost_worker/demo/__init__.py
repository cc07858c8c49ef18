"""The demo: an embedded pipeline, and what is shown of it."""
