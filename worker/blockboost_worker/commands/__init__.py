"""One module per command, each with a `Settings` class and a `run(settings)` function.

A module imports numba, pyarrow and the like inside `run`, so that `--help` answers at once.
"""
