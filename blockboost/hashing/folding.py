"""One form for each character, whatever its case, accents or Unicode spelling."""

import unicodedata

import numpy as np

MAX_PER_CHARACTER = 6
_BLOCK = 256
_UNDECOMPOSED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
    | {"ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه", "ـ": "", "’": "'", "ʼ": "'", "−": "-", "–": "-"}
)

# FOLDED[code point] is 1 + the length of its form, then the form. Zero means not worked out yet:
# blocks are filled as text needs them, since all of Unicode would take seconds.
FOLDED = np.zeros((0x110000, 2 + MAX_PER_CHARACTER), np.int32)


def fold(character: str) -> str:
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(map(_fold_part, plain.translate(_UNDECOMPOSED)))[:MAX_PER_CHARACTER]


def _fold_part(part: str) -> str:
    category = unicodedata.category(part)
    if part.isascii():
        return part
    if unicodedata.combining(part) or category == "Cf" or "\ufe00" <= part <= "\ufe0f":
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(part))
    if category[0] in "PSZ" or category == "Cc":
        return " "
    if "\u30a1" <= part <= "\u30f6":  # katakana as hiragana
        return chr(ord(part) - 0x60)
    # Ideographs are written without spaces, and each is about a word.
    return f" {part} " if "\u3400" <= part <= "\u9fff" or "\U00020000" <= part < "\U00040000" else part


def learn_block(code_point: int) -> None:
    start = code_point - code_point % _BLOCK
    for point in range(start, start + _BLOCK):
        form = fold(chr(point))
        FOLDED[point, 1 : 1 + len(form)] = [*map(ord, form)]
        FOLDED[point, 0] = 1 + len(form)  # last, because other threads may be reading
