import uuid
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from blockboost import BlockBoostError, UniqueFilter

COPIES = [
    ({"a": 1, "b": {"c": "x", "d": 2}}, {"b": {"d": 2, "c": "x"}, "a": 1}),
    ({"a": 7, "b": [7, {"c": None, "d": 1}]}, {"a": 7.0, "b": [7.0, {"d": 1}], "c": None}),
    ({"id": 1, "a": "x"}, {"id": 2, "a": "x"}),
    ({"id": 1}, {"id": 1}),
    ({"a": [{"b": 1, "c": ""}], "d": {"e": None}}, {"a": [{"b": 1}], "d": {}, "f": pd.NA}),
    ({"a": Decimal("5.50")}, {"a": Decimal("5.5")}),
    ({"a": 10**30, "b": "\ud83d"}, {"a": 10**30, "b": "\ud83d"}),
]
OTHERS = [
    ({"a": "aB3"}, {"a": "Ab3"}),
    ({"a": "é"}, {"a": "e"}),
    ({"a": "x "}, {"a": "x"}),
    ({"a": 12.5}, {"a": -12.5}),
    ({"a": 1e-05}, {"a": 105}),
    ({"a": 2**53}, {"a": 2**53 + 1}),
    ({"a": float("inf"), "b": 1}, {"a": float("-inf"), "b": 1}),
    ({"a": "2024-03-04"}, {"a": "2024-04-03"}),
    ({"a": 1, "b": 2}, {"a": 2, "b": 1}),
    ({"a": 1, "A": 2}, {"a": 1, "A": 3}),
    ({"a": "xy", "b": "z"}, {"a": "x", "b": "yz"}),
    ({"a": ["x y"]}, {"a": ["x", "y"]}),
    ({"a": [1, 2]}, {"a": [2, 1]}),
    ({"a": [1, None]}, {"a": [None, 1]}),
    ({"a": [[1], [2, 3]]}, {"a": [[1, 2], [3]]}),
    ({"a": [{"b": 1, "c": 2}, {"b": 3}]}, {"a": [{"b": 1}, {"b": 3, "c": 2}]}),
    ({"a": b"\xff" * 16}, {"a": b"\xfe" * 16}),
    ({"a": "\ud83d"}, {"a": "\ud83e"}),
    ({"id": 1}, {"id": 2}),
    ({"action": {"start": {}}}, {"action": {"stop": {}}}),
    ({"a": Decimal("100")}, {"a": Decimal("1")}),
    ({f"k{n}": 1 for n in range(900)}, {f"k{n}": 1 for n in range(901)}),
]


@pytest.mark.parametrize(
    ("rows", "is_copy"), [(rows, rows in COPIES) for rows in COPIES + OTHERS], ids=lambda _: ""
)
def test_a_copy_is_dropped_and_nothing_else(rows, is_copy):
    one_by_one = UniqueFilter()
    assert UniqueFilter().add(rows).unique.tolist() == [True, not is_copy]
    assert [one_by_one.add([row]).unique[0] for row in rows] == [True, not is_copy]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_data_frame_holds_the_same_records_as_dicts(table):
    rows = [
        {"n": 7, "x": 0.1, "ok": True, "at": {"city": "Oslo"}, "items": [{"sku": "a b"}]},
        {"n": None, "x": 2.0, "ok": False, "at": None, "items": [{"sku": "a"}, {"sku": "b"}]},
        {"n": 7, "x": 0.1, "ok": True, "at": {"city": None}, "items": [{"sku": "a"}, {"sku": "b"}]},
    ]
    rows = [row | {"time": datetime(2026, 1, 2, 3, 4, 10, 5000 * number)} for number, row in enumerate(rows)]
    seen = UniqueFilter()
    assert seen.add(rows).unique.all()
    assert seen.add(table(rows)).dropped["duplicate_of"].to_pylist() == ["0", "1", "2"]


def test_binary_ids_stay_apart():
    ids = [uuid.UUID(int=2**128 - number).bytes for number in (1, 2, 1)]
    for kind in (pa.binary(16), pa.uuid()):
        assert UniqueFilter().add(pa.table({"ref": pa.array(ids, kind)})).unique.tolist() == [
            True,
            True,
            False,
        ]


def test_each_drop_names_its_original_and_rule_within_its_scope():
    rows = [
        {"id": "a", "tenant": 1, "Ref": "r", "sent": 1},
        {"id": "b", "tenant": 2, "Ref": "r", "sent": 1},
        {"id": "c", "tenant": 1, "Ref": "r", "sent": 2},
        *[{"id": id, "tenant": 1, "sent": 3} for id in "de"],
    ]
    assert UniqueFilter(scope="tenant", unique_by="ref").add(rows).dropped.to_pylist() == [
        {"row": 2, "rule": "unique-by", "duplicate_of": "a", "duplicate_of_source": ""}
    ]


def test_a_name_covers_what_is_nested_in_it_and_may_be_the_id():
    rows = [{"id": id, "n": 1, "meta": {"sent": sent, "tries": [sent]}} for id, sent in ("a1", "b2", "a3")]
    assert UniqueFilter(unique_ignore=["meta"]).add(rows).unique.tolist() == [True, False, False]
    assert UniqueFilter(unique_ignore=["meta.sent"]).add(rows).unique.all()
    assert UniqueFilter(unique_by=["id"]).add(rows).unique.tolist() == [True, True, False]


def test_a_copy_is_kept_once_its_original_is_deleted():
    seen, rows = UniqueFilter(), [{"id": id, "name": "Ann"} for id in "ab"]
    assert seen.add(rows * 2).unique.tolist() == [True, False, False, False]
    seen.delete(["a"])
    assert seen.add(rows[::-1]).unique.tolist() == [True, False]


def test_a_field_that_the_data_lacks_is_an_error_unless_it_is_marked_as_rare():
    with pytest.raises(BlockBoostError, match=r"names evnt_id.*Did you mean event_id"):
        UniqueFilter(unique_by=["evnt_id"]).add([{"event_id": 1}])
    seen = UniqueFilter(unique_ignore=["attempt?"])
    assert seen.add([{"n": 1}]).unique.all()
    assert not seen.add([{"n": 1, "attempt": 2}]).unique.any()
    with pytest.raises(BlockBoostError, match="needs a model"):
        UniqueFilter(unique_probability=0.9)


def test_all_that_a_pandas_frame_holds_counts_but_its_row_numbers():
    readings = pd.DataFrame({"volts": [230] * 3, "at": pd.to_datetime([1, 2, 1], unit="s")})
    for frame in (
        readings.set_index("at"),
        readings.set_index("at").rename_axis(None),
        readings.iloc[[2, 1, 0]],
    ):
        assert UniqueFilter().add(frame).unique.tolist() == [True, True, False]
    days = pd.DataFrame({"at": [date(2026, 1, 2), *(datetime(2026, 1, 2, hour) for hour in (1, 2))]})
    assert UniqueFilter().add(days).unique.all()


def test_a_name_means_its_own_spelling_where_two_differ_only_in_case():
    rows = [{"e": kind, "E": time} for time, kind in enumerate(["trade", "cancel", "trade"])]
    assert UniqueFilter(unique_ignore="E").add(rows).unique.tolist() == [True, True, False]


def test_with_no_id_column_every_field_counts():
    assert UniqueFilter(id="").add([{"id": id, "n": 1} for id in (1, 2, 1)]).unique.tolist() == [
        True,
        True,
        False,
    ]
