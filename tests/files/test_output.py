import csv
import gzip
import io

import pyarrow as pa
import pytest

from blockboost_worker.files.output import CsvWriter, replacing


def written(name, values):
    file = io.BytesIO()
    CsvWriter(file, [name, "same"]).write([pa.array(values)] * 2)
    return [row[0] for row in csv.reader(io.StringIO(file.getvalue().decode(), newline=""))]


def test_text_comes_back_as_it_was():
    values = ["007", "-5", "+4912", "a,b", 'say "hi"', "two\nlines", "é;=1", ""]
    assert written("id", values) == ["id", *values]


@pytest.mark.parametrize("formula", ["=1+1", "+SUM(A1)", "-2+3", "@A1", "\t=1", " =1", '=HYPERLINK("a","b")'])
def test_a_formula_stays_text_in_cells_and_in_the_header(formula):
    assert written(formula, ["safe", formula]) == ["'" + formula, "safe", "'" + formula]


def test_a_compressed_name_gets_compressed_content(tmp_path):
    with replacing(tmp_path / "pairs.csv.gz") as file:
        file.write(b"left,right\n")
    assert gzip.decompress((tmp_path / "pairs.csv.gz").read_bytes()) == b"left,right\n"
