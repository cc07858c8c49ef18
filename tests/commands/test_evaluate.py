import json

import pytest

from tests.commands.running import read_csv, write_csv


def test_the_figures_agree_with_dedupes_pairs(blockboost, crm, tmp_path):
    blockboost("dedupe", crm.records, "--model", crm.model, "--out", tmp_path / "pairs.csv")
    pairs = {(row["left"], row["right"]) for row in read_csv(tmp_path / "pairs.csv")}
    printed = blockboost("evaluate", crm.records, "--matches", crm.matches, "--model", crm.model, "--json")
    figures = json.loads(printed.out)
    assert figures["recall"] == pytest.approx(len(pairs & crm.truth) / len(crm.truth))
    assert figures["precision"] == pytest.approx(len(pairs & crm.truth) / len(pairs))
    assert figures["pairs_per_record"] == pytest.approx(len(pairs) / len(crm.rows))


def test_the_report_has_its_plots_and_users_text_stays_text(blockboost, crm, tmp_path):
    rows = [
        {name.replace("email", "<script>alert(1)</script>"): row[name] for name in row} for row in crm.rows
    ]
    records = write_csv(tmp_path / "<img src=x>.csv", rows)
    printed = blockboost("evaluate", records, "--matches", crm.matches, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "reduction ratio" in printed.out
    assert page.count("<svg") == 2
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<img" not in page
