"""The worker and the hasher."""
