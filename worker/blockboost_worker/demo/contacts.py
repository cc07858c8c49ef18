"""Made-up CRM contacts with known duplicates, for the demo, tests and benchmarks.

A fifth of the rows repeat an earlier person as a second form would: typos, initials, blanks, other
formats, a move, a new address for mail. Households share a surname, an address and often a phone, and are
not duplicates. Some values are placeholders that many people share.
"""

import random
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from faker.providers.person.en_US import Provider as Names

Contact = dict[str, str]

DUPLICATE_SHARE = 0.2
HOUSEHOLD_SHARE = 0.25
_WAYS = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Drive": "Dr", "Lane": "Ln", "Court": "Ct"}
_WAY_NAMES = list(_WAYS)
_TOWNS = ["ville", "ton", " Falls", " Park", "field", " City", "burg", " Springs"]
_TRADES = ["Inc", "LLC", "Group", "Systems", "Partners", "Foods", "Health", "Logistics"]
_DOMAINS = ["mail.example"] * 5 + ["post.example"] * 2 + ["inbox.example", "web.example"]
_BLANK_SHARE = {"email": 0.15, "phone": 0.2, "street": 0.1, "birth_date": 0.35, "company": 0.4}
_PLACEHOLDERS = {
    "email": ["noreply@mail.example", "none", "n/a"],
    "phone": ["000-000-0000", "1234567890", "N/A"],
    "birth_date": ["1900-01-01", "1970-01-01"],
    "company": ["Unknown", "-", "None"],
}
_LIFE_CHANGES = [
    (0.15, ["street", "city", "postcode"]),
    (0.15, ["phone"]),
    (0.2, ["company"]),
    (0.03, ["last_name"]),
]
# The library's thousand surnames cover about this share of Americans. Rarer ones are made from their halves.
_COMMON_SURNAME_SHARE = 0.45
_SURNAMES = 50_000


def generate(rows: int, seed: int = 0) -> tuple[pa.Table, list[tuple[str, str]]]:
    """Contacts with ids from "0" up, and every true pair of ids, the earlier first."""
    contacts, matches = [], []
    for contact, earlier in stream(rows, seed):
        contacts.append(contact)
        matches += [(str(row), contact["id"]) for row in earlier]
    return pa.Table.from_pylist(contacts), matches


def stream(rows: int, seed: int = 0) -> Iterator[tuple[Contact, tuple[int, ...]]]:
    """Each contact, with the earlier rows of the same person."""
    population, rng = _Population(rows, seed), random.Random(seed)
    rows_of_person: list[tuple[int, ...]] = []
    for row in range(rows):
        if row > 20 and rng.random() < DUPLICATE_SHARE:
            person = rng.randrange(len(rows_of_person))
            contact = population.contact(person)
            _enter_again(contact, population.contact(rng.randrange(rows)), rng)
        else:
            person = len(rows_of_person)
            contact = population.contact(person)
            rows_of_person.append(())
        _leave_gaps(contact, rng)
        yield {"id": str(row), **contact}, rows_of_person[person]
        rows_of_person[person] += (row,)


class _Population:
    """The true attributes of every person, held as numbers until a row is written."""

    def __init__(self, size: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._firsts, first_share = _with_shares(Names.first_names_female | Names.first_names_male)
        self._lasts, last_share = _surnames()
        starts_home = rng.random(size) >= HOUSEHOLD_SHARE
        starts_home[:1] = True
        home = np.cumsum(starts_home) - 1

        def skewed(limit: int) -> np.ndarray:
            return (limit ** rng.random(size)).astype(np.int64)

        home_phone, own_phone = rng.integers(10**9, 2 * 10**9, (2, size))
        columns = [
            rng.choice(len(self._firsts), size, p=first_share),
            rng.choice(len(self._lasts), size, p=last_share)[home],
            np.where(rng.random(size) < 0.4, home_phone[home], own_phone),
            skewed(9999)[home],
            skewed(40_000)[home],
            (skewed(20_000) + 9)[home],
            rng.integers(-11_000, 13_000, size),
            skewed(_SURNAMES),
            rng.integers(0, 2**31, size),
        ]
        self._people = np.stack(columns, axis=1)[rng.permutation(size)]

    def contact(self, person: int) -> Contact:
        first, last, phone, number, way, town, born, firm, habit = self._people[person].tolist()
        given, family, digits = self._firsts[first], self._lasts[last], str(phone)
        return {
            "first_name": given,
            "last_name": family,
            "email": _email(given, family, habit),
            "phone": f"{digits[:3]}-{digits[3:6]}-{digits[6:]}",
            "street": f"{number} {self._lasts[way]} {_WAY_NAMES[way % 6]}",
            "city": self._lasts[town * 7 % _SURNAMES] + _TOWNS[town % 8],
            "postcode": f"{(town * 4999 + way % (1 + 400 // town)) % 100_000:05}",
            "birth_date": str(np.datetime64(born, "D")),
            "company": f"{self._lasts[firm * 31 % _SURNAMES]} {_TRADES[firm % 8]}",
        }


def _with_shares(weights: Mapping[str, float]) -> tuple[list[str], np.ndarray]:
    shares = np.array(list(weights.values()))
    return list(weights), shares / shares.sum()


def _surnames() -> tuple[list[str], np.ndarray]:
    common, shares = _with_shares(Names.last_names)
    count = _SURNAMES - len(common)
    halves = np.random.default_rng(0).integers(len(common), size=(count, 2)).tolist()
    rare = [common[a][: len(common[a]) // 2 + 1] + common[b][len(common[b]) // 2 :] for a, b in halves]
    rare_shares = np.full(count, (1 - _COMMON_SURNAME_SHARE) / count)
    return common + rare, np.concatenate([shares * _COMMON_SURNAME_SHARE, rare_shares])


def _email(given: str, family: str, habit: int) -> str:
    forms = [f"{given}.{family}", given[0] + family, given + family, f"{given}_{family[0]}"]
    digits = str(habit // 97 % 1000) if habit % 3 else ""
    return f"{forms[habit // 7 % 4]}{digits}@{_DOMAINS[habit // 31 % 9]}".lower()


def _typo(text: str, rng: random.Random) -> str:
    at = rng.randrange(len(text))
    new = rng.choice("0123456789" if text[at].isdigit() else "abcdefghijklmnopqrstuvwxyz")
    head, old, tail = text[:at], text[at], text[at + 1 :]
    return head + rng.choice([new + tail, tail, new + old + tail, tail[:1] + old + tail[1:]])


def _enter_again(contact: Contact, stranger: Contact, rng: random.Random) -> None:
    """Change a contact as time and a second form would."""
    if rng.random() < 0.25:
        contact["email"] = _email(contact["first_name"], contact["last_name"], rng.getrandbits(31))
    for chance, fields in _LIFE_CHANGES:
        if rng.random() < chance:
            contact.update({field: stranger[field] for field in fields})
    _respell(contact, rng)
    for field, value in contact.items():
        if rng.random() < 0.1:
            contact[field] = _typo(value, rng)
    if rng.random() < 0.1:
        contact.update({field: value.upper() for field, value in contact.items()})


def _respell(contact: Contact, rng: random.Random) -> None:
    if rng.random() < 0.1:
        contact["first_name"] = contact["first_name"][: rng.choice([1, 3, 4])]
    if rng.random() < 0.02:
        contact["first_name"], contact["last_name"] = contact["last_name"], contact["first_name"]
    if rng.random() < 0.4:
        rest, _, way = contact["street"].rpartition(" ")
        contact["street"] = f"{rest} {_WAYS[way]}"
    if rng.random() < 0.4:
        area, exchange, line = contact["phone"].split("-")
        forms = [f"({area}) {exchange}-{line}", area + exchange + line, f"+1 {area} {exchange} {line}"]
        contact["phone"] = rng.choice(forms)
    if rng.random() < 0.15:
        year, month, day = contact["birth_date"].split("-")
        contact["birth_date"] = f"{month}/{day}/{year}"


def _leave_gaps(contact: Contact, rng: random.Random) -> None:
    for field, chance in _BLANK_SHARE.items():
        roll = rng.random()
        if roll < chance:
            contact[field] = ""
        elif roll < chance + 0.02 and field in _PLACEHOLDERS:
            contact[field] = rng.choice(_PLACEHOLDERS[field])
