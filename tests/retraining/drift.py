"""Contacts whose noise changes part way: emails vanish, and names and addresses change script."""

from blockboost_worker import contacts

_LATIN, _CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз"
_SCRIPT = str.maketrans(_LATIN + _LATIN.upper(), _CYRILLIC + _CYRILLIC.upper())
_REWRITTEN = ("first_name", "last_name", "street", "city", "company")


def drifted(count, seed):
    """Records and true pairs, with ids that no generated contact has."""
    table, matches = contacts.generate(count, seed)
    records = [
        record
        | {name: record[name].translate(_SCRIPT) for name in _REWRITTEN}
        | {"id": f"new-{record['id']}", "email": ""}
        for record in table.to_pylist()
    ]
    return records, [(f"new-{left}", f"new-{right}") for left, right in matches]
