"""What a test does when the machine lacks something that it needs."""

import os

import pytest


def skip_if(reason):
    """Skip with this reason, if there is one. In CI nothing may skip, so fail there."""
    if not reason:
        return
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
