"""The one exception for mistakes that a user can mend."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

Options = TypeVar("Options", bound="BaseModel")


class BlockBoostError(ValueError):
    """Its message is one line that names the cause and, where there is one, the remedy."""


def validated(kind: type[Options], given: Mapping[str, Any]) -> Options:
    """The options that a caller gave, or an error that names the first wrong one."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        raise BlockBoostError(": ".join([*map(str, problem["loc"]), message])) from None
