import pandas as pd
import polars as pl
import pytest

from blockboost import BlockBoostError, Deduplicator, Records

ANN = {
    "first_name": "Annabel",
    "last_name": "Okonkwo",
    "email": "a.okonkwo@mail.example",
    "phone": "415-555-0142",
    "street": "12 Harbour Lane",
    "city": "Reedville",
    "postcode": "02134",
    "birth_date": "1980-03-24",
}


def ids(pairs):
    return [(pair.left, pair.right) for pair in pairs]


def test_dicts_and_data_frames_give_the_same_pairs(model, contacts):
    table = contacts[0].slice(0, 800)
    expected = list(Deduplicator(model).add(table))
    assert len(expected) > 100
    for other in (table.to_pylist(), table.to_pandas(), pl.from_arrow(table)):
        assert list(Deduplicator(model).add(other)) == expected
    assert Deduplicator(model).add(table).to_arrow().to_pylist() == [pair._asdict() for pair in expected]


def test_update_delete_and_lookup(model):
    seen = Deduplicator(model)
    assert ids(seen.add([ANN | {"id": 1}, ANN | {"id": "2", "phone": None}])) == [("1", "2")]
    assert ids(seen.add([ANN | {"id": "1", "note": "a field that is not matched"}])) == []
    moved = seen.add([ANN | {"id": 1, "street": "9 Mill Road"}])
    assert (moved.withdrawn, ids(moved)) == (["1"], [("2", "1")])
    seen.delete([2])
    (pair,) = seen.lookup([ANN | {"id": "new"}])
    assert (pair.left, len(seen)) == ("1", 1)
    assert [pair.evidence[name] for name in ("email", "street", "company")] == [
        "agrees",
        "differs",
        "missing",
    ]


def test_a_code_one_digit_off_differs(model):
    (pair,) = Deduplicator(model).add([ANN | {"postcode": "70000"}, ANN | {"postcode": "50000"}])
    assert (pair.evidence["postcode"], pair.evidence["phone"]) == ("differs", "agrees")


def test_swapped_names_still_match(model):
    swapped = ANN | {"first_name": "OKONKWO", "last_name": "Annabel", "email": "", "phone": ""}
    assert ids(Deduplicator(model).add([ANN, swapped])) == [("0", "1")]


def test_scopes_never_pair(model):
    rows = [ANN | {"id": 1, "tenant": tenant} for tenant in "ab"] + [ANN | {"id": 2, "tenant": "a"}]
    assert [(pair.scope, pair.left) for pair in Deduplicator(model, scope="tenant").add(rows)] == [("a", "1")]


def test_records_with_too_little_evidence_match_nothing_and_are_counted(model):
    pairs = Deduplicator(model.replace(delta=2)).add(
        [{"email": "n/a", "phone": "000-000-0000", "city": ""}] * 5
    )
    assert (len(pairs), pairs.without_evidence) == (0, 5)


def test_a_flood_of_copies_gives_linear_output_with_every_copy_flagged(model):
    pairs = Deduplicator(model).add([ANN] * 20_000).to_arrow()
    assert len(pairs) <= 20_000 * model.top
    assert len(pairs["right"].unique()) == 19_999


def test_values_become_the_text_that_a_file_would_hold():
    frame = pd.DataFrame(
        {"ID": [7, 8], "zip": [2134, None], "mixed": [1, "a"], "nested": [{"tags": ["a", 2]}, {"tags": []}]}
    )
    records = Records.from_table(frame)
    assert records.ids.to_pylist() == ["7", "8"]
    assert {name: column.to_pylist() for name, column in records.fields.items()} == {
        "zip": ["2134", ""],
        "mixed": ["1", "a"],
        "nested.tags": ["a 2", ""],
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("contacts.csv", "dicts or a data frame"),
        (ANN, "in a list"),
        ([ANN | {"id": 1}, ANN], "record 2 has no id"),
        ([{"colour": "red"}], "none of the model's fields"),
    ],
)
def test_mistakes_are_named(model, table, message):
    with pytest.raises(BlockBoostError, match=message):
        Deduplicator(model).add(table)
