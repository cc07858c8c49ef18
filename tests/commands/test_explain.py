import pytest

from blockboost import Deduplicator, Model
from tests.commands.running import write_csv


def test_a_model_shows_its_fields_substrings_and_bounds(blockboost, crm):
    shown, model = blockboost("explain", crm.model).out, Model.load(crm.model)
    for words in (model.id, *model.field_names, "Substrings", "reduction ratio"):
        assert words in shown


def test_a_pair_is_shown_side_by_side(blockboost, crm):
    pair = next(iter(Deduplicator(Model.load(crm.model)).add(crm.rows)))
    shown = blockboost("explain", crm.model, crm.records, pair.left, pair.right).out
    assert "They pair" in shown
    assert crm.rows[int(pair.left)]["city"] in shown


@pytest.mark.parametrize(
    ("left", "right", "reason"),
    [("a:1", "b:1", "different scopes"), ("a:1", "2", "more than δ"), ("a:1", "3", "too few values")],
)
def test_it_says_why_two_records_did_not_pair(blockboost, crm, tmp_path, left, right, reason):
    ann, bob = crm.rows[:2]
    rows = [(ann, 1, "a"), (ann, 1, "b"), (bob, 2, "a"), (dict.fromkeys(ann, ""), 3, "a")]
    records = write_csv(tmp_path / "r.csv", [{**row, "id": id, "tenant": scope} for row, id, scope in rows])
    assert reason in blockboost("explain", crm.model, records, left, right, "--scope", "tenant").out


def test_values_cannot_drive_the_terminal(blockboost, crm, tmp_path):
    rows = [{**crm.rows[0], "city": "\x1b[2J[/red]"}, crm.rows[1]]
    shown = blockboost("explain", crm.model, write_csv(tmp_path / "r.csv", rows), 0, 1).out
    assert "\x1b" not in shown
    assert "[/red]" in shown


def test_an_unknown_id_is_named(blockboost, crm):
    assert "no record has the id x" in blockboost("explain", crm.model, crm.records, 1, "x", status=1).err
