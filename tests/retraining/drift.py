"""Contacts from a new form: no emails, names and addresses in another script, and two fields renamed."""

from blockboost_worker.demo import contacts

_LATIN, _CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз"
_SCRIPT = str.maketrans(_LATIN + _LATIN.upper(), _CYRILLIC + _CYRILLIC.upper())
_REWRITTEN = ("first_name", "last_name", "street", "city", "company")
_RENAMED = {"phone": "mobile", "birth_date": "born"}


def drifted(count, seed):
    """Records and true pairs, with ids that no generated contact has."""
    table, matches = contacts.generate(count, seed)
    records = [
        {_RENAMED.get(name, name): value for name, value in record.items()}
        | {name: record[name].translate(_SCRIPT) for name in _REWRITTEN}
        | {"id": f"new-{record['id']}", "email": ""}
        for record in table.to_pylist()
    ]
    return records, [(f"new-{left}", f"new-{right}") for left, right in matches]
