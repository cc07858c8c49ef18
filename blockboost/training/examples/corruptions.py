"""Made-up duplicates, which start the training before any real one has been found."""

import random
from collections.abc import Sequence

from blockboost.kernels import arrow
from blockboost.model_file.parts import Field
from blockboost.records.batch import Records


def corrupt(records: Records, fields: Sequence[Field], seed: int) -> Records:
    """Each record as if entered again, some lightly and some heavily changed."""
    rng = random.Random(seed)
    originals = [[value or "" for value in records.fields[field.name].to_pylist()] for field in fields]
    copies = [list(column) for column in originals]
    swappable = [
        number for number in range(1, len(fields)) if fields[number - 1].kind == fields[number].kind == "text"
    ]
    for row in range(len(records)):
        noise = rng.uniform(0.1, 0.6)
        for field, original, copy in zip(fields, originals, copies, strict=True):
            roll = rng.random() / noise
            if not copy[row] or (field.kind == "vector" and roll > 0.3):
                continue
            if roll < 0.3 and len(fields) > 2:
                copy[row] = "" if roll < 0.17 else rng.choice(original)
            elif roll < 1 or copy[row].count(" ") > 3:
                copy[row] = _reword(copy[row], noise, rng)
        if swappable and rng.random() < 0.06:
            second = rng.choice(swappable[:1] + swappable)
            copies[second - 1][row], copies[second][row] = copies[second][row], copies[second - 1][row]
    columns = {field.name: arrow.from_texts(copy) for field, copy in zip(fields, copies, strict=True)}
    return Records(records.ids, columns, records.sources, records.scopes)


def _reword(value: str, noise: float, rng: random.Random) -> str:
    words = value.split() or [value]
    if len(words) > 2:
        words = [word for word in words if rng.random() > noise / 2] or words[:1]
    if len(words) > 1 and rng.random() < 0.3:
        words.insert(rng.randrange(len(words)), words.pop())
    for _ in range(1 + len(words) // 12):
        place = rng.randrange(len(words))
        words[place] = _mistype(words[place], value, rng)
    return " ".join(words)


def _mistype(word: str, alphabet: str, rng: random.Random) -> str:
    at = rng.randrange(len(word))
    head, old, tail, new = word[:at], word[at], word[at + 1 :], rng.choice(alphabet)
    return head + rng.choice([new + tail, tail, new + old + tail, tail[:1] + old + tail[1:], old]) or word
