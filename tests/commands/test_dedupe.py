import gzip
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from blockboost import Deduplicator, Model
from blockboost_worker.files import input_file
from tests.commands.running import read_csv, write_csv


@pytest.fixture
def dedupe(blockboost, tmp_path):
    def run(records, *options):
        blockboost("dedupe", records, "--out", tmp_path / "pairs.csv", *options)
        return read_csv(tmp_path / "pairs.csv")

    return run


def ids(pairs):
    return {(pair["left"], pair["right"]) for pair in pairs}


def test_without_a_model_it_trains_and_finds_the_duplicates(dedupe, crm):
    pairs = dedupe(crm.records)
    assert list(pairs[0])[:4] == ["left", "right", "distance", "probability"]
    assert len(ids(pairs) & crm.truth) >= 0.95 * len(crm.truth)
    likely = ids(pair for pair in pairs if float(pair["probability"]) >= 0.5)
    assert len(likely & crm.truth) >= 0.85 * len(likely) > 0


def test_the_file_holds_what_the_library_finds_whatever_the_batch_size(dedupe, crm, monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK_CHARACTERS", 5000)
    expected = [
        (pair.left, pair.right, pair.distance, pair.probability, pair.evidence["email"])
        for pair in Deduplicator(Model.load(crm.model)).add(crm.rows)
    ]
    written = [
        (row["left"], row["right"], float(row["distance"]), float(row["probability"]), row["evidence_email"])
        for row in dedupe(crm.records, "--model", crm.model)
    ]
    assert written == expected


def test_every_format_gives_the_same_pairs(dedupe, crm, tmp_path):
    typed = [{**row, "id": int(row["id"]), "email": row["email"] or None} for row in crm.rows]
    pq.write_table(pa.Table.from_pylist(typed), tmp_path / "a.parquet")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, typed)).encode()))
    (tmp_path / "a.json").write_text(json.dumps(typed, indent=1))
    worded = [{name.replace("_", " ").title(): value for name, value in row.items()} for row in crm.rows]
    write_csv(tmp_path / "a.txt", worded, "utf-16", delimiter="\t")
    expected = dedupe(crm.records, "--model", crm.model)
    for name in ("a.parquet", "a.jsonl.gz", "a.json", "a.txt"):
        assert dedupe(tmp_path / name, "--model", crm.model) == expected, name


@pytest.mark.parametrize("spelling", ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"])
def test_a_spreadsheets_dates_and_capitals_give_the_same_pairs(dedupe, crm, tmp_path, spelling):
    def born(row):
        return date.fromordinal(710_000 + sum(map(ord, row["last_name"])) * 11)

    clean = [{**row, "birth_date": born(row).isoformat()} for row in crm.rows]
    saved = [
        {**row, "birth_date": born(row).strftime(spelling), "city": row["city"].upper()} for row in crm.rows
    ]
    expected = dedupe(write_csv(tmp_path / "clean.csv", clean), "--model", crm.model)
    found = dedupe(write_csv(tmp_path / "saved.csv", saved, delimiter=";"), "--model", crm.model)
    assert ids(found) == ids(expected)


def test_min_probability_and_delta_only_leave_pairs_out(dedupe, crm):
    every = dedupe(crm.records, "--model", crm.model)
    likely = dedupe(crm.records, "--model", crm.model, "--min-probability", 0.5)
    near = dedupe(crm.records, "--model", crm.model, "--delta", 0.20005)
    assert likely == [pair for pair in every if float(pair["probability"]) >= 0.5]
    assert near == [pair for pair in every if float(pair["distance"]) <= 0.2]
    assert 0 < len(near) < len(likely) < len(every)


def test_linked_sources_keep_their_own_ids_and_scopes_never_pair(dedupe, crm, tmp_path):
    rows = [
        {**row, "system": system, "tenant": int(row["id"]) % 2} for system in "ab" for row in crm.rows[:600]
    ]
    pairs = dedupe(write_csv(tmp_path / "two.csv", rows), "--link", "System", "--scope", "tenant")
    assert {(pair["left_source"], pair["right_source"]) for pair in pairs} == {("a", "b")}
    assert all(int(pair["left"]) % 2 == int(pair["right"]) % 2 == int(pair["scope"]) for pair in pairs)
    assert ids(pairs) >= {(row["id"], row["id"]) for row in rows}


def test_a_reused_id_is_refused_and_the_old_result_is_kept(blockboost, dedupe, crm, tmp_path):
    records = write_csv(tmp_path / "reused.csv", [*crm.rows, {**crm.rows[5], "id": "7"}])
    out = tmp_path / "pairs.csv"
    out.write_text("old")
    printed = blockboost("dedupe", records, "--model", crm.model, "--out", out, status=1)
    assert "record 2,001 has the id '7'" in printed.err
    assert out.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pairs.csv", "reused.csv"]
    assert ("5", "2000") in ids(dedupe(records, "--model", crm.model, "--id", ""))


def test_it_will_not_write_over_its_input(blockboost, crm):
    assert "is an input too" in blockboost("dedupe", crm.records, "--out", crm.records, status=1).err


def test_a_file_without_the_models_fields_is_refused(blockboost, crm, tmp_path):
    records = write_csv(tmp_path / "products.csv", [{"title": "Kettle", "brand": "Acme"}])
    printed = blockboost("dedupe", records, "--model", crm.model, "--out", "-", status=1)
    assert "none of the model's fields" in printed.err


def test_dates_saved_as_serial_numbers_are_refused(blockboost, crm, tmp_path):
    records = write_csv(tmp_path / "serial.csv", [{**row, "birth_date": "31413"} for row in crm.rows])
    printed = blockboost("dedupe", records, "--model", crm.model, "--out", "-", status=1)
    assert "birth_date holds a spreadsheet's serial numbers" in printed.err
