"""The one exception for mistakes that a user can mend."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

Options = TypeVar("Options", bound="BaseModel")


class BlockBoostError(ValueError):
    """Its message is one line that names the cause and, where there is one, the remedy."""


def validated(kind: type[Options], given: Mapping[str, Any], label: Callable[[str], str] = str) -> Options:
    """The options that a caller gave, or an error that names each wrong one by its `label`."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise BlockBoostError("; ".join(_describe(problem, label) for problem in error.errors())) from None


def _describe(problem: Any, label: Callable[[str], str]) -> str:
    message, place = str(problem["msg"]).removeprefix("Value error, "), problem["loc"]
    if problem["type"] == "missing" and len(place) == 1:
        return f"{label(place[0])} is required"
    return f"{label(place[0])}: {message}" if place else message
