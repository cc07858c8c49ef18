"""A released model gives the very codes and pairs that it gave.

The state topic holds codes. So if one of these fails, a restore would mix old codes with new ones: keep the
old normalising for models of the old format, and give the new one a new format.
"""

import json
import zlib

import pytest

from blockboost import Deduplicator, Model, Records


@pytest.fixture(scope="module")
def folder(unpack, tmp_path_factory):
    return unpack("models", tmp_path_factory.mktemp("models"))


@pytest.mark.parametrize("name", ["learnt", "scanned", "stumps", "minhash", "sif"])
def test_a_released_model_gives_the_same_codes_and_pairs(folder, name):
    rows = json.loads((folder / "records.json").read_bytes())
    released = json.loads((folder / "results.json").read_bytes())[name]
    model, link = Model.load(folder / f"{name}.model"), released["link"]
    assert model.id == released["id"]
    assert model.to_bytes() == (folder / f"{name}.model").read_bytes()
    codes = model.encode(Records.from_table(rows, link=link))
    changed = [
        row["id"]
        for row, code, was in zip(rows, codes, released["codes"], strict=True)
        if zlib.crc32(code) != was
    ]
    assert not changed
    assert list(map(list, Deduplicator(model, link=link).add(rows))) == released["pairs"] != []


def test_the_fixture_has_a_field_of_every_released_kind(folder):
    kinds = {field.kind for field in Model.load(folder / "learnt.model").fields}
    assert kinds == {"text", "phone", "email", "date", "number", "code", "vector"}
