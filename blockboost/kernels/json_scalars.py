"""Steps that read JSON's strings, numbers and words from data[at:end].

They return the place after what they read, or `DECLINED` if it is invalid or unusual.
"""

import numpy as np

from blockboost.kernels.compiling import step
from blockboost.kernels.simd import get, put

DECLINED = -1
NULL, TRUE, FALSE, TEXT, INTEGER = range(5)

_QUOTE, _BACKSLASH, _DOT, _MINUS, _PLUS, _ZERO, _NINE, _LETTER_E, _LETTER_U = b'"\\.-+09eu'
_WORDS = np.frombuffer(b"null\0\0true\0\0false\0", np.uint8).astype(np.int64).reshape(3, 6)
_IS_SPACE = np.array([byte in b" \t\n\r" for byte in range(256)])
_ESCAPED = np.zeros(256, np.int64)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.array([int(chr(byte), 16) if byte in b"0123456789abcdefABCDEF" else -1 for byte in range(256)])
_SMALLEST_OF_WIDTH = np.array([0, 0, 0x80, 0x800, 0x10000])  # in UTF-8
# A decimal of no more digits, and no more zeros after its point, is how Python spells that float.
_PLAIN_DIGITS, _PLAIN_ZEROS = 15, 3
_MAX_INTEGER_DIGITS = 19


@step
def peek(data: np.ndarray, at: int, end: int) -> int:
    """Past the end it gives zero, which is valid nowhere."""
    return get(data, at) if at < end else 0


@step
def skip_space(data: np.ndarray, at: int, end: int) -> int:
    while _IS_SPACE[peek(data, at, end)]:
        at += 1
    return at


@step
def read_scalar(
    data: np.ndarray, at: int, end: int, text: np.ndarray, to: int, row: int, doubts: np.ndarray
) -> tuple[int, int, int]:
    """Writes its text, which is empty for null. Also returns where that ends, and its kind.

    A number that may not be spelt as Python would is listed in `doubts`, after their count.
    """
    byte = peek(data, at, end)
    if byte == _QUOTE:
        at, to = read_string(data, at, end, text, to, len(text))
        return at, to, TEXT
    for word in range(len(_WORDS)):
        if byte == _WORDS[word, 0]:
            length = 0
            while _WORDS[word, length] and peek(data, at + length, end) == _WORDS[word, length]:
                put(text, to + length, _WORDS[word, length])
                length += 1
            return DECLINED if _WORDS[word, length] else at + length, to + length * (word != NULL), word
    after, stop, kind, is_plain = _number(data, at, end)
    if after != DECLINED and not is_plain:
        doubts[0, 0] = doubt = doubts[0, 0] + 1
        doubts[doubt, 0], doubts[doubt, 1], doubts[doubt, 2] = row, at, stop
    for place in range(at, stop):
        put(text, to + place - at, get(data, place))
    return after, to + stop - at, kind


@step
def integer_of(text: np.ndarray, start: int, stop: int) -> int:
    is_negative, number = get(text, start) == _MINUS, 0
    for at in range(start + is_negative, stop):
        number = 10 * number + get(text, at) - _ZERO
    return -number if is_negative else number


@step
def _digits(data: np.ndarray, at: int, end: int) -> int:
    while _ZERO <= peek(data, at, end) <= _NINE:
        at += 1
    return at


@step
def _number(data: np.ndarray, start: int, end: int) -> tuple[int, int, int, bool]:
    """Also where it ends without the spare zeros of a fraction, its kind, and whether that text is sure."""
    first = start + (peek(data, start, end) == _MINUS)
    at = stop = point = _digits(data, first, end)
    is_valid = point > first and (point == first + 1 or get(data, first) != _ZERO)
    zeros = 0
    if peek(data, at, end) == _DOT:
        at = stop = _digits(data, at + 1, end)
        is_valid &= at > point + 1
        while stop > point and not _ZERO < get(data, stop - 1) <= _NINE:
            stop -= 1
        while point + 1 + zeros < stop and get(data, point + 1 + zeros) == _ZERO:
            zeros += 1
    is_plain = stop - first - (stop > point) <= _PLAIN_DIGITS and zeros <= _PLAIN_ZEROS
    if peek(data, at, end) | 32 == _LETTER_E:
        sign = peek(data, at + 1, end)
        exponent = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
        at = stop = _digits(data, exponent, end)
        is_valid, is_plain = is_valid & (at > exponent), False
    is_minus_zero = first > start and stop == first + 1 and get(data, first) == _ZERO
    is_huge = at == point and (point - first) + (peek(data, first, end) == _NINE) > _MAX_INTEGER_DIGITS
    if not is_valid or is_minus_zero or is_huge:
        return DECLINED, start, TEXT, True
    return at, stop, INTEGER if at == point else TEXT, is_plain or at == point


@step
def read_string(
    data: np.ndarray, at: int, end: int, text: np.ndarray, to: int, limit: int
) -> tuple[int, int]:
    """Writes its text as UTF-8, up to about `limit`. Also returns where that ends."""
    if peek(data, at, end) != _QUOTE:
        return DECLINED, to
    at += 1
    while to < limit:
        byte = peek(data, at, end)
        if byte == _QUOTE:
            return at + 1, to
        if 32 <= byte < 128 and byte != _BACKSLASH:
            put(text, to, byte)
            at, to = at + 1, to + 1
            continue
        at, point = _escape(data, at, end) if byte == _BACKSLASH else _wide_character(data, at, end)
        if point < 0 or 0xD800 <= point < 0xE000 or point > 0x10FFFF:
            break
        to = _write_character(point, text, to)
    return DECLINED, to


@step
def _escape(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Also its code point, which is negative if there is none."""
    if peek(data, at + 1, end) != _LETTER_U:
        return at + 2, _ESCAPED[peek(data, at + 1, end)] or -1
    high, low = _utf16_unit(data, at, end), _utf16_unit(data, at + 6, end)
    if 0xD800 <= high < 0xDC00 <= low < 0xE000:
        return at + 12, 0x10000 + (high - 0xD800 << 10) + low - 0xDC00
    return at + 6, high


@step
def _utf16_unit(data: np.ndarray, at: int, end: int) -> int:
    unit = 0 if peek(data, at, end) == _BACKSLASH and peek(data, at + 1, end) == _LETTER_U else -1
    for place in range(at + 2, at + 6):
        unit = unit << 4 | _HEX[peek(data, place, end)]
    return unit


@step
def _wide_character(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The same for UTF-8 of two to four bytes."""
    byte = peek(data, at, end)
    width = 2 + (byte >= 0xE0) + (byte >= 0xF0)
    point, is_valid = byte & 0x7F >> width, 0xC0 <= byte < 0xF8
    for place in range(at + 1, at + width):
        point, is_valid = (
            point << 6 | peek(data, place, end) & 0x3F,
            is_valid & (peek(data, place, end) >> 6 == 2),
        )
    return at + width, point if is_valid and point >= _SMALLEST_OF_WIDTH[width] else -1


@step
def _write_character(point: int, text: np.ndarray, to: int) -> int:
    more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    put(text, to, (0xFF80 >> more if more else 0) | point >> 6 * more)
    for place in range(more):
        put(text, to + more - place, 0x80 | point >> 6 * place & 0x3F)
    return to + 1 + more
