import pytest
from hypothesis import given, settings, strategies as st

from blockboost.errors import BlockBoostError
from blockboost.records.flattening import as_text
from blockboost.records.payloads import columns_from_payloads, to_payload

NAMES = ["", "é", "n" * 40, *map(str, range(20))]
VALUES = st.none() | st.booleans() | st.integers(-(2**65), 2**65) | st.text() | st.just("long" * 20_000)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from(NAMES), VALUES), max_size=5))
def test_columns_hold_each_value_as_text(rows):
    columns = columns_from_payloads([to_payload(row) for row in rows], NAMES)
    for name in NAMES:
        assert columns[name].to_pylist() == [as_text(row.get(name)) for row in rows]


def test_spellings_of_one_name_share_a_column():
    rows = [{"Email": "a"}, {"email": "b"}, {"EMAIL": None, "email": "c", "Email": "d"}]
    columns = columns_from_payloads([to_payload(row) for row in rows])
    assert {name: column.to_pylist() for name, column in columns.items()} == {"Email": ["a", "b", "c"]}


def test_a_damaged_payload_is_refused():
    whole = to_payload({"name": "Ann" * 100, "age": 40_000})
    for damaged in [*(whole[:length] for length in range(len(whole))), whole + b"\0"]:
        with pytest.raises(BlockBoostError, match="damaged"):
            columns_from_payloads([damaged, whole])
