"""Shared settings, and those of the long-running commands. They are quick to import, for `--help`."""
