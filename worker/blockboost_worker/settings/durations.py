"""Lengths of time as people write them in settings: `500ms`, `90s`, `15m`, `24h` or `7d`."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator

_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_FORM = re.compile(r"(\d{1,8}(?:\.\d+)?) ?(ms|s|m|h|d)")


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = _FORM.fullmatch(str(value).strip())
    duration = timedelta(**{_UNITS[match[2]]: float(match[1])}) if match else timedelta()
    if not milliseconds(duration):
        raise ValueError("give a positive length of time with its unit, such as 90s, 15m, 24h or 7d")
    return duration


def milliseconds(duration: timedelta | None) -> int:
    return duration // timedelta(milliseconds=1) if duration else 0


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
