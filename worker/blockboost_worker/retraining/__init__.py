"""Training a successor to the active model, and deciding whether it may take over."""
