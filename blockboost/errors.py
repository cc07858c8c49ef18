"""The one exception for mistakes that a user can mend."""


class BlockBoostError(ValueError):
    """Its message is one line that names the cause and, where there is one, the remedy."""
