"""A field's value as an event time."""

import datetime

from blockboost_worker.messages.causes import BadMessage, Cause

# An epoch count's size tells its unit: 10^11 seconds is the year 5138, and 10^11 milliseconds is 1973.
_MILLISECONDS_BELOW = ((1e11, 1e3), (1e14, 1.0), (1e17, 1e-3), (1e20, 1e-6))


def milliseconds(value: object) -> int:
    """From ISO 8601 text, which is UTC unless it says otherwise, or from a count since 1970."""
    if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
        try:
            moment = datetime.datetime.fromisoformat(value)
        except ValueError:
            raise BadMessage(Cause.NO_TIME) from None
        value = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        count = float(value)
        for limit, each in _MILLISECONDS_BELOW:
            if 0 <= count < limit:
                return round(count * each)
    raise BadMessage(Cause.NO_TIME)
