"""One spelling for each value of each kind.

A normal form is a run of letters and digits in text[start:stop], with WORD_START set on the first of each
word. Every step reads the folded characters raw[:size], writes at text[to:], and returns where it stopped.
"""

from typing import get_args

import numpy as np

from blockboost.kernels.compiling import step
from blockboost.kernels.simd import get, lower_ascii, put
from blockboost.options import KindName

KINDS: tuple[KindName, ...] = get_args(KindName)
TEXT, PHONE, EMAIL, DATE, NUMBER, CODE, VECTOR, VERBATIM = range(len(KINDS))
WORD_START = 1 << 21
CHARACTER = WORD_START - 1
DATE_DIGITS = 0xF0000  # private-use characters that tell a date's digits apart by their place
VECTOR_ZERO = 1 << 20
VECTOR_SCALE = 4096
SLACK = 16  # a normal form is at most this much longer than its folded text

ZERO, NINE, A, Z = map(ord, "09az")
APOSTROPHE, AT, COLON, COMMA, DOT, E, M, MINUS, P, PLUS = map(ord, "'@:,.em-p+")
IS_LETTER_OR_DIGIT = np.array([chr(point).isalnum() or point == 128 for point in range(129)], np.uint8)
_MONTHS = (
    "jan ene gen,feb fev,mar mrz maa,apr avr abr,may mai mag mei,jun giu,"
    "jul lug,aug aou ago,sep set,oct okt ott out,nov,dec dez dic"
)
MONTH_NAMES = np.array(
    [
        (int.from_bytes(name.encode()), month)
        for month, names in enumerate(_MONTHS.split(","), 1)
        for name in names.split()
    ]
)


@step
def fold_bytes(data: np.ndarray, start: int, stop: int, folded: np.ndarray, raw: np.ndarray) -> int:
    """Decode and fold UTF-8 into raw. Returns its size, or minus a code point that `folded` lacks."""
    if not lower_ascii(data, start, stop, raw):
        return stop - start
    size, at = 0, start
    while at < stop:
        point = get(data, at)
        more = (point >= 0xC0) + (point >= 0xE0) + (point >= 0xF0)
        if more:
            point &= 0x3F >> more
        for following in range(at + 1, min(at + 1 + more, stop)):
            point = point << 6 | get(data, following) & 0x3F
        at += 1 + more
        point = min(max(point, 1), 0x10FFFF)
        if folded[point, 0] == 0:
            return -point
        for part in range(1, folded[point, 0]):
            put(raw, size, folded[point, part])
            size += 1
    return size


@step
def copy_bytes(data: np.ndarray, start: int, stop: int, text: np.ndarray, to: int) -> int:
    """A verbatim value is not even folded: each of its bytes is a character."""
    for at in range(stop - start):
        put(text, to + at, get(data, start + at))
    return to + stop - start


@step
def is_digit(character: int) -> bool:
    return (character >= ZERO) & (character <= NINE)


@step
def words(raw: np.ndarray, size: int, text: np.ndarray, to: int) -> int:
    flag = WORD_START
    for at in range(size):
        character = get(raw, at)
        kept = get(IS_LETTER_OR_DIGIT, min(character, 128))
        put(text, to, character | flag)
        to += kept
        flag = flag if character == APOSTROPHE else (1 - kept) * WORD_START
    return to


@step
def without_tag(raw: np.ndarray, size: int) -> int:
    """Drop the +tag of an email address from raw."""
    kept, in_tag = 0, False
    for at in range(size):
        character = get(raw, at)
        in_tag = (in_tag | (character == PLUS)) & (character != AT)
        put(raw, kept, character)
        kept += not in_tag
    return kept


@step
def phone(raw: np.ndarray, size: int, digits: int, text: np.ndarray, to: int) -> int:
    """The last digits before any extension: country and trunk prefixes come and go."""
    count = 0
    for at in range(size):
        character = get(raw, at)
        if count >= digits and A <= character <= Z:
            break
        put(raw, count, character)
        count += is_digit(character)
    varied = False
    for at in range(max(0, count - digits), count):
        varied |= get(raw, at) != get(raw, count - 1)
        put(text, to + at - max(0, count - digits), get(raw, at))
    text[to] |= WORD_START
    return to + min(count, digits) if varied else to


@step
def two_digits(value: int, place: int, text: np.ndarray, to: int) -> int:
    put(text, to, (DATE_DIGITS + 20 * place + value // 10 % 10) | WORD_START)
    put(text, to + 1, DATE_DIGITS + 20 * place + 10 + value % 10)
    return to + 2


@step
def month_named(raw: np.ndarray, at: int) -> int:
    name = raw[at] << 16 | raw[at + 1] << 8 | raw[at + 2]
    for row in range(len(MONTH_NAMES)):
        if MONTH_NAMES[row, 0] == name:
            return MONTH_NAMES[row, 1]
    return 0


@step
def date(raw: np.ndarray, size: int, text: np.ndarray, to: int) -> int:
    """Year, month, day and any time; -1 if raw is no date.

    Nobody can tell what 03/04/80 means, so the century and the order of day and month are left out.
    """
    first = second = third = count = digits = joined = month = clock = clock_parts = at = 0
    year_first = after_noon = twelve_hours = False
    while at < size:
        character, start = get(raw, at), at
        at += 1
        if is_digit(character):
            value = character - ZERO
            while at < size and is_digit(get(raw, at)) and at - start < 8:
                value = value * 10 + get(raw, at) - ZERO
                at += 1
            if clock_parts or (at < size and raw[at] == COLON):
                if clock_parts == 0 or (clock_parts < 3 and raw[start - 1] == COLON):
                    clock += value % 100 * (10_000, 100, 1)[clock_parts]
                elif count < 2 + (month == 0) and at - start == 4:  # Tue Mar 4 10:00:00 1980
                    second, count = value, count + 1
                clock_parts += 1
            elif count < 3:
                year_first |= count == 0 and (at - start > 2 or value > 31)
                first = value if count == 0 else first
                second = value if count == 1 else second
                third = value if count == 2 else third
                for _ in range(at - start):
                    joined *= 10
                joined, digits, count = joined + value, digits + at - start, count + 1
        elif A <= character <= Z:
            while at < size and A <= raw[at] <= Z:
                at += 1
            if at - start >= 3:
                month = month_named(raw, start) or month
            elif at - start == 2 and raw[start + 1] == M:
                twelve_hours, after_noon = True, character == P
    if month and count == 2:
        year, day = (first, second) if year_first else (second, first)
    elif count == 3:
        year, month, day = (first, second, third) if year_first else (third, first, second)
    elif digits == 8 and ((joined // 10_000 > 1231 and joined // 100 % 100 <= 12) or joined % 10_000 < 1300):
        year, month, day = joined // 10_000, joined // 100 % 100, joined % 100
    elif digits == 8:
        year, month, day = joined % 10_000, joined // 1_000_000, joined // 10_000 % 100
    else:
        return -1
    if month == 0 and day == 0 and year == 0:
        return to
    if twelve_hours:
        clock = clock % 120_000 + 120_000 * after_noon
    parts = (year, min(month, day), max(month, day), clock // 10_000, clock // 100, clock)
    for place in range(6 if clock else 3):
        to = two_digits(parts[place], place, text, to)
    return to


@step
def number(raw: np.ndarray, size: int, text: np.ndarray, to: int) -> int:
    """Sign, digits and a point, without padding zeros, grouping or units."""
    mark, marks, after, other_mark = -1, 0, 0, False
    for at in range(size):
        if raw[at] in (DOT, COMMA) and at + 1 < size and is_digit(raw[at + 1]):
            other_mark |= mark >= 0 and raw[mark] != raw[at]
            mark, marks, after = at, marks + 1, 0
        after += is_digit(raw[at])
    if mark >= 0 and not other_mark and (marks > 1 or (after == 3 and raw[mark] == COMMA)):
        mark = -1  # grouping
    start, significant, any_digit = to, to, False
    for at in range(size):
        character = get(raw, at)
        digit, in_fraction = is_digit(character), 0 <= mark < at
        if at == mark or (character == MINUS and not any_digit and to == start) or digit:
            padding = character == ZERO and not in_fraction and significant == start
            text[to] = DOT if at == mark else character
            to += not padding
            if digit and not padding and not (in_fraction and character == ZERO):
                significant = to
        any_digit |= digit
    if any_digit and significant == start:
        text[start], significant = ZERO, start + 1
    text[start] |= WORD_START
    return significant


@step
def vector(raw: np.ndarray, size: int, text: np.ndarray, to: int) -> int:
    """Each number of an embedding in fixed point, as one character."""
    at = 0
    while at < size:
        if not is_digit(raw[at]):
            at += 1
            continue
        negative, value, exponent, in_fraction = at > 0 and raw[at - 1] == MINUS, 0.0, 0, False
        while at < size and (is_digit(raw[at]) or raw[at] == DOT):
            if raw[at] == DOT:
                in_fraction = True
            else:
                value, exponent = value * 10 + (raw[at] - ZERO), exponent - in_fraction
            at += 1
        if at + 1 < size and raw[at] == E:
            sign, power = -1 if raw[at + 1] == MINUS else 1, 0
            at += 1 + (not is_digit(raw[at + 1]))
            while at < size and is_digit(raw[at]):
                power, at = min(400, power * 10 + raw[at] - ZERO), at + 1
            exponent += sign * power
        for _ in range(abs(exponent)):
            value = value * 10 if exponent > 0 else value / 10
        fixed = int(min(value * VECTOR_SCALE + 0.5, VECTOR_ZERO - 1))
        text[to] = VECTOR_ZERO + (-fixed if negative else fixed)
        to += 1
    return to


@step
def normalise(kind: int, digits: int, raw: np.ndarray, size: int, text: np.ndarray, to: int) -> int:
    if kind == PHONE:
        return phone(raw, size, digits, text, to)
    if kind == NUMBER:
        return number(raw, size, text, to)
    if kind == VECTOR:
        return vector(raw, size, text, to)
    if kind == DATE:
        stop = date(raw, size, text, to)
        if stop >= 0:
            return stop
    if kind == EMAIL:
        size = without_tag(raw, size)
    stop = words(raw, size, text, to)
    if kind == CODE:
        for at in range(to + 1, stop):
            put(text, at, get(text, at) & CHARACTER)
    return stop
