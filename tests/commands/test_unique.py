"""`dedupe --unique` and `--dropped`."""

import gzip
import json
from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.event_streams import Shape, generate
from blockboost_worker.files import input_file
from tests.commands.running import read_csv, write_csv

LINES = [
    '{"ref":"aB", "n":7,   "who":{"name":"Zoë"}, "items":[{"sku":"007","price":1.50}]}',
    '{"ref":"Ab", "n":7,   "who":{"name":"Zoë"}, "items":[{"sku":"007","price":1.50}]}',
    '{"items":[{"price":1.5,"sku":"007"}], "who":{"name":"Zo\\u00eb","age":null}, "n":7.0, "ref":"aB"}',
]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def test_json_lines_come_out_as_they_went_in_and_no_row_vanishes(blockboost, tmp_path):
    records, unique, dropped = (
        write_lines(tmp_path / "in.jsonl", ["", *LINES]),
        tmp_path / "u.jsonl",
        tmp_path / "d.jsonl",
    )
    said = blockboost("dedupe", records, "--unique", unique, "--dropped", dropped).err
    assert unique.read_text("utf-8").splitlines() == LINES[:2]
    assert json.loads(dropped.read_text()) == json.loads(LINES[2]) | {"duplicate_of": "0", "rule": "copy"}
    assert "2 rows kept and 1 duplicates dropped" in said


def test_types_and_nesting_survive_a_change_of_format(blockboost, tmp_path):
    rows = [
        {"n": n, "day": date(2026, 1, 2), "sum": Decimal("1.50"), "who": {"tags": ["a"]}} for n in (1, 2, 1)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet")
    for name in ("u.parquet", "u.jsonl"):
        blockboost(
            "dedupe", tmp_path / "in.parquet", "--unique", tmp_path / name, "--dropped", tmp_path / "d.csv"
        )
    assert pq.read_table(tmp_path / "u.parquet").to_pylist() == rows[:2]
    as_json = [row | {"day": "2026-01-02", "sum": 1.5} for row in rows[:2]]
    assert list(map(json.loads, (tmp_path / "u.jsonl").read_text().splitlines())) == as_json
    assert read_csv(tmp_path / "d.csv") == [
        {"n": "1", "day": "2026-01-02", "sum": "1.50", "who.tags": "a", "duplicate_of": "0", "rule": "copy"}
    ]
    blockboost("dedupe", tmp_path / "u.jsonl", "--unique", tmp_path / "back.parquet")
    assert pq.read_table(tmp_path / "back.parquet").to_pylist() == as_json


@pytest.mark.parametrize("name", ["u.csv", "u.parquet"])
def test_a_field_that_comes_late_is_written_and_may_be_named(blockboost, tmp_path, monkeypatch, name):
    monkeypatch.setattr(input_file, "BLOCK_CHARACTERS", 5)
    rows = [{"n": 1}, {"n": 2, "note": "x"}, {"n": 1, "attempt": 2}]
    records = write_lines(tmp_path / "in.jsonl", map(json.dumps, rows))
    blockboost("dedupe", records, "--unique", tmp_path / name, "--unique-ignore", "attempt")
    kept = read_csv(tmp_path / name) if name == "u.csv" else pq.read_table(tmp_path / name).to_pylist()
    assert [(str(row["n"]), row["note"] or None) for row in kept] == [("1", None), ("2", "x")]


def test_long_whole_numbers_beside_fractions_are_not_rounded(blockboost, tmp_path):
    records = write_lines(tmp_path / "in.jsonl", [json.dumps({"n": n}) for n in (0.5, 2**60, 2**60 + 1)])
    assert "3 rows kept" in blockboost("dedupe", records, "--unique", tmp_path / "u.jsonl").err


@pytest.mark.parametrize("name", ["unique.jsonl.gz", "unique.parquet", "unique.csv"])
def test_every_column_and_every_row_that_says_something_new_is_kept(blockboost, crm, tmp_path, name):
    person = crm.rows[0] | {"phone": "", "note": '=1+1, "007"\nZoë', "change": "-1e-05", "sum": "-1,300.25"}
    rows = [person, person, person | {"note": "paid"}]
    records, out = write_csv(tmp_path / "in.csv", rows), tmp_path / name
    blockboost("dedupe", records, "--model", crm.model, "--unique", out)
    if name.endswith(".csv"):
        assert read_csv(out) == [person | {"note": "'" + person["note"]}, rows[2]]
    elif name.endswith(".parquet"):
        assert pq.read_table(out).to_pylist() == rows[1:]
    else:
        assert list(map(json.loads, gzip.decompress(out.read_bytes()).splitlines())) == rows[1:]


@pytest.mark.parametrize("count", [0, 1, 6, 5000])
def test_copies_go_however_few_or_many_the_rows(blockboost, tmp_path, count):
    records = write_lines(tmp_path / "in.csv", ["id,name,rule", *(f"{id},Ann,x" for id in range(count))])
    blockboost("dedupe", records, "--unique", tmp_path / "u.csv", "--dropped", tmp_path / "d.csv")
    assert (tmp_path / "u.csv").read_text() == "id,name,rule\n" + "0,Ann,x\n" * bool(count)
    assert [row["_duplicate_of"] for row in read_csv(tmp_path / "d.csv")] == ["0"] * (count - 1)


def test_by_default_no_contact_is_dropped_that_differs_from_a_kept_one(blockboost, crm, tmp_path):
    flags = ["--out", tmp_path / "p.csv", "--unique", tmp_path / "u.csv", "--dropped", tmp_path / "d.jsonl"]
    blockboost("dedupe", crm.records, "--model", crm.model, *flags)
    values = [tuple(row.values())[1:] for row in crm.rows]
    dropped = list(map(json.loads, (tmp_path / "d.jsonl").read_text("utf-8").splitlines()))
    assert len(read_csv(tmp_path / "u.csv")) == len(set(values)) == len(values) - len(dropped)
    assert all(values[int(row["id"])] == values[int(row["duplicate_of"])] for row in dropped)


def test_a_misspelt_field_is_an_error_and_nothing_is_written(blockboost, tmp_path):
    records = write_lines(tmp_path / "in.jsonl", LINES)
    said = blockboost("dedupe", records, "--unique", tmp_path / "u.jsonl", "--unique-by", "rev", status=1).err
    assert "--unique-by names rev, but no record has it" in said
    assert list(tmp_path.iterdir()) == [records]


@pytest.mark.parametrize("id", ["ref", "id"])
def test_dedupe_and_train_advise_the_setting_that_drops_the_retries(blockboost, tmp_path, id):
    stream = list(generate(Shape("page_views", changes=("logged",)), 2000))
    lines = [json.dumps(event).replace('"ref"', f'"{id}"') for event, _ in stream]
    real = [line for line, (_, is_retry) in zip(lines, stream, strict=True) if not is_retry]
    records, unique = write_lines(tmp_path / "in.jsonl", lines), tmp_path / "u.jsonl"
    advice = f"{2000 - len(real)} records repeat an earlier {id} and differ only in logged: --unique-by {id}"
    said = blockboost("dedupe", records, "--unique", unique, "--out", tmp_path / "pairs.csv").err
    assert advice in said
    assert "treated as events" in said
    assert unique.read_text().splitlines() == lines
    shown = blockboost("train", records, "--out", tmp_path / "model").out
    assert advice in shown
    assert "Treated as events" in shown
    assert "repeat an earlier" not in blockboost("dedupe", records, "--unique", unique, "--unique-by", id).err
    assert unique.read_text().splitlines() == real


def test_names_that_differ_in_case_and_empty_objects_survive(blockboost, tmp_path):
    rows = [{"e": "trade", "E": 1, "do": {kind: {}}} for kind in ("start", "stop")]
    records = write_lines(tmp_path / "in.jsonl", map(json.dumps, rows))
    blockboost("dedupe", records, "--unique", tmp_path / "u.csv", "--dropped", tmp_path / "d.parquet")
    assert [(row["e"], row["E"]) for row in read_csv(tmp_path / "u.csv")] == [("trade", "1")] * 2


def test_times_that_pandas_saved_as_its_index_are_values(blockboost, tmp_path):
    readings = pd.DataFrame({"volts": 230}, index=pd.to_datetime([1, 2, 1], unit="s"))
    readings.to_parquet(tmp_path / "in.parquet")
    blockboost("dedupe", tmp_path / "in.parquet", "--unique", tmp_path / "u.parquet")
    assert pd.read_parquet(tmp_path / "u.parquet").equals(readings[:2])
