import bz2
import csv
import gzip
import io
import json
import lzma
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st

from blockboost import Records
from blockboost.errors import BlockBoostError
from blockboost_worker.files import input_file
from blockboost_worker.files.records import RecordFile
from blockboost_worker.settings.files import FileSettings

CSV = 'id,name,zip,note\n007,José Müller,01234,"one, two"\n8,Ann O’Neil,99999,\n9,Bo,00001,x\n'
ROWS = [
    {"id": "007", "name": "José Müller", "zip": "01234", "note": "one, two"},
    {"id": "8", "name": "Ann O’Neil", "zip": "99999", "note": ""},
    {"id": "9", "name": "Bo", "zip": "00001", "note": "x"},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def rewritten(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(csv.reader(io.StringIO(CSV)))
    return text.getvalue()


def rows_of(path, **options):
    records = RecordFile(path, FileSettings(**options)).read()
    columns = {"id": records.ids, **records.fields}
    return [{name: value or "" for name, value in row.items()} for row in pa.table(columns).to_pylist()]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rows_of(tmp_path / name, **options)

    return write_and_read


SAVED = {
    "plain.csv": CSV,
    "CAPITALS.CSV": CSV.replace("id,", " ID ,"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": CSV.replace("\n", "\r").rstrip(),
    "marked.csv": CSV.encode("utf-8-sig"),
    "unicode.txt": rewritten(delimiter="\t").encode("utf-16"),
    "semicolons.csv": "sep=;\n" + rewritten(delimiter=";"),
    "bars.csv": rewritten(delimiter="|", quoting=csv.QUOTE_ALL),
    "spaced.csv": CSV.replace(",", ", ").replace(",  ", ", "),
    "title.csv": "Contacts,,,\n,,,\n" + CSV,
    "remarks.csv": "# Exported: 2024-01-01, 10:00, by Ann\n" + CSV + "3 rows\n",
    "empty-rows.csv": CSV.replace("\n8", "\n\n  \n,,,\n8") + ",,,\n",
    "trailing-separator.csv": CSV.replace("\n", ",\n"),
    "short-rows.csv": CSV.replace(",\n", "\n"),
    "a.csv.gz": gzip.compress(CSV[:20].encode()) + gzip.compress(CSV[20:].encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.csv.xz": lzma.compress(CSV.encode()),
    "a.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "plain.jsonl": JSONL,
    "unnamed": JSONL,
    "windows.ndjson": JSONL.replace("\n", "\r\n \r\n").encode("utf-16"),
    "numbers.jsonl": JSONL.replace('"8"', "8").replace('"99999"', "99999").replace('""', "null"),
    "nan.jsonl": JSONL.replace('""', "NaN"),
    "array.json": json.dumps(ROWS, indent=2),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, name):
    assert read(name, SAVED[name]) == ROWS


REFUSED = {
    "empty.csv": ("", "the file is empty"),
    "split.csv": (CSV.replace('"', ""), "line 2: 5 cells under 4 columns"),
    "open-quote.csv": (CSV.replace("99999,", '99999,"'), "line 3: a quote is misplaced or never closed"),
    "blank-id.csv": (CSV.replace("\n8", "\n "), "record 2 has no id"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-20], "damaged or cut short"),
    "cut.csv.xz": (lzma.compress(CSV.encode())[:-20], "damaged or cut short"),
    "book.xlsx": (b"PK\x03\x04", "save it as CSV"),
    "broken.jsonl": (JSONL + "{\n", "line 4: not one JSON object per line"),
    "null.jsonl": (JSONL + "null\n", "line 4: not a JSON object"),
    "deep.jsonl": ('{"a":' * 100 + "1" + "}" * 100, "nested more than"),
    "abyss.jsonl": (JSONL * 50 + '{"a":' * 100_000 + "1" + "}" * 100_000, "line 151: a record is nested"),
    "not.parquet": (CSV, "not a readable Parquet file"),
    "late-accent.csv": (b"id,name\n" + b"1,Ann\n" * 200_000 + b"2,Jos\xe9\n", "give --encoding"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(BlockBoostError, match=f"{name}.*{cause}"):
        read(name, content)


def test_utf_8_is_kept_when_the_first_accent_comes_late(read):
    assert read("late.csv", "id,name\n" + "1,Ann\n" * 200_000 + "2,José\n")[-1]["name"] == "José"


def test_a_file_without_a_header_loses_no_row_and_says_so(read, capsys):
    rows = read("bare.csv", CSV.partition("\n")[2])
    assert [(row["id"], row["column1"]) for row in rows] == [("0", "007"), ("1", "8"), ("2", "9")]
    assert "no header found" in capsys.readouterr().err


def test_a_single_column_is_not_split_at_a_stray_separator(read):
    assert [row["name"] for row in read("one.csv", "name\nAnn\nSmith; Jo\nBo\n")] == [
        "Ann",
        "Smith; Jo",
        "Bo",
    ]


def test_settings_override_what_would_be_found(read):
    content = "a:b\nКлюч:Имя\n7:Иван\n".encode("cp1251")
    options = {"encoding": "cp1251", "separator": ":", "header_line": 2, "id": "ключ"}
    assert read("r.csv", content, **options) == [{"id": "7", "Имя": "Иван"}]


def test_columns_of_one_name_are_both_kept(read):
    assert read("r.csv", "id,tel,Tel\n1,a,b\n") == [{"id": "1", "tel": "a", "Tel_3": "b"}]


def test_nested_json_and_typed_parquet_read_alike(read, tmp_path):
    record = {"id": 1, "born": date(1990, 1, 2), "home": {"zip": "01234"}, "tags": ["a", "b"]}
    expected = [{"id": "1", "born": "1990-01-02", "home.zip": "01234", "tags": "a b"}]
    pq.write_table(pa.Table.from_pylist([record]), tmp_path / "r.parquet")
    assert rows_of(tmp_path / "r.parquet") == read("r.jsonl", json.dumps(record, default=str)) == expected


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-1e6, 1e6)
    | st.sampled_from(["", "é", "2020-01-02"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(values=st.lists(VALUES, min_size=1, max_size=3))
def test_json_lines_read_as_the_library_reads_dicts(tmp_path_factory, values):
    def filled(columns):
        return {
            name: [text or "" for text in column.to_pylist()]
            for name, column in columns.items()
            if any(column.to_pylist())
        }

    rows = [{"id": id, "a": value} for id, value in enumerate(values)]
    path = tmp_path_factory.getbasetemp() / "values.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    assert filled(RecordFile(path).read().fields) == filled(Records.from_table(rows).fields)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    cells=st.lists(st.tuples(*[st.text('aé,;"\n\t', max_size=5)] * 2), max_size=12),
    separator=st.sampled_from(",;\t"),
    block=st.integers(1, 60),
)
def test_any_table_survives_any_block_size(tmp_path_factory, cells, separator, block):
    rows = [{"id": str(id), "a": a, "b": b} for id, (a, b) in enumerate(cells)]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["id", "a", "b"], *(row.values() for row in rows)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(input_file, "BLOCK_CHARACTERS", block)
        assert rows_of(path) == rows
