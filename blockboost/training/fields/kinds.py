"""Tells a field's kind from its values."""

import re
import unicodedata
from collections.abc import Sequence

from blockboost.options import KindName
from blockboost.retries.stamps import UUID

_MAJORITY = 0.7  # dirty columns are of a kind without all of their values being so
_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(1[0-9]|2[01])\d\d"
_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""([a-z]{{3,9}},?\ )?(
        {_YEAR}[-/.\ 年]{_MONTH}[-/.\ 月]{_DAY}日?
        | {_DAY}[-/.]{_DAY}[-/.]({_YEAR}|\d\d)
        | {_DAY}(st|nd|rd|th|\.)?[-/\ ]?{_NAME}[-/,\ ]*({_YEAR}|\d\d)
        | {_NAME}\ {_DAY}(st|nd|rd|th)?,?\ {_YEAR}
        | (1[89]|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])
    )([t,\ ]+\d\d?:\d\d.*)?""",
    re.VERBOSE,
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_PHONE = re.compile(r"\(?\+?(\d[-\s./()]{0,3}){6,14}\d(\s*(x|ext\.?)\s*\d+)?")
_DECIMAL = re.compile(r"[-+]?[^\w\s]?\s?(\d{1,3}([,.' ]\d{3})+|\d*)([.,]\d+)?(?<=\d)\s?([^\w\s]|[a-z]{3})?")
_VECTOR = re.compile(r"[\[(]?\s*(-?\d+(\.\d+)?(e[-+]?\d+)?[,;\s]+){7,}-?\d+(\.\d+)?(e[-+]?\d+)?\s*[\])]?")
_CODE = re.compile(r"(?=.*\d)([!-~]{1,64}|\w{1,4} \w{1,4})", re.ASCII)
_TIME = re.compile(r".*\d:\d\d.*|1\d{9}(\d{3}){0,3}(\.\d+)?")


def _plain(values: Sequence[str]) -> list[str]:
    """Words for "nothing", which have no digit or @, would hide the kind of a column with few values."""
    plain = [unicodedata.normalize("NFKC", value).strip().lower() for value in values]
    telling = [value for value in plain if re.search(r"[\d@]", value)]
    return telling if len(plain) - len(telling) <= min(3, len(telling)) else plain


def _share(pattern: re.Pattern[str], values: Sequence[str]) -> float:
    return sum(pattern.fullmatch(value) is not None for value in values) / max(1, len(values))


def infer_kind(distinct_values: Sequence[str]) -> KindName:
    values = _plain(distinct_values)
    if _share(_VECTOR, values) > _MAJORITY:
        return "vector"
    values = [value[:200] for value in values]
    if _share(_EMAIL, values) > _MAJORITY:
        return "email"
    if _share(_DATE, values) > _MAJORITY:
        return "date"
    bare = [len(value) for value in values if value.isdecimal()]
    mostly_bare = len(bare) > 0.9 * len(values)
    is_fraction = _share(re.compile(r"-?\d+[.,]\d+"), values) > 0.2
    if (
        _share(_PHONE, values) > _MAJORITY
        and not is_fraction
        and (not mostly_bare or set(bare) <= {9, 10, 11})
    ):
        return "phone"
    if _share(_DECIMAL, values) > 0.9:
        # Long whole numbers of one length name things; they do not measure them.
        usual = max(set(bare), key=bare.count, default=0)
        return (
            "code" if mostly_bare and usual >= 4 and bare.count(usual) > _MAJORITY * len(bare) else "number"
        )
    return "code" if _share(_CODE, values) > _MAJORITY else "text"


def phone_digits(distinct_values: Sequence[str]) -> int:
    """How many of a number's last digits remain once any country or trunk prefix is gone."""
    lengths = sorted(len(re.sub(r"\D", "", value).lstrip("0")) for value in distinct_values)
    lengths = [length for length in lengths if length >= 7]
    return min(9, lengths[len(lengths) // 8]) if lengths else 9


def are_uuids(distinct_values: Sequence[str]) -> bool:
    return _share(UUID, _plain(distinct_values)) > _MAJORITY


def are_times(distinct_values: Sequence[str]) -> bool:
    return _share(_TIME, [value[:200] for value in _plain(distinct_values)]) > _MAJORITY
