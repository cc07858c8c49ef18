import pytest

from tests.commands.running import read_csv, write_csv
from tests.entities.oracle import batch_groups, partition
from tests.unique.oracle import Oracle


def test_entities_and_unique_rows_follow_from_the_pairs(blockboost, crm, tmp_path):
    pairs, entities, unique = (tmp_path / f"{name}.csv" for name in ("pairs", "entities", "unique"))
    flags = ["--out", pairs, "--entities", entities, "--unique", unique, "--unique-probability", 0.9]
    said = blockboost("dedupe", crm.records, "--model", crm.model, *flags).err
    found = read_csv(pairs)
    standing = {frozenset((pair["left"], pair["right"])): float(pair["probability"]) for pair in found}
    entity_of = {row["id"]: row["entity"] for row in read_csv(entities)}
    assert list(entity_of) == [row["id"] for row in crm.rows]
    assert partition(entity_of) == batch_groups({id: int(id) for id in entity_of}, standing)
    sure = [pair for pair in found if float(pair["probability"]) >= 0.9]
    oracle = Oracle()
    dropped = {
        row["id"]
        for row in crm.rows
        if oracle.judge(row["id"], row, [pair["left"] for pair in sure if pair["right"] == row["id"]])
    }
    assert len(dropped) > 100
    assert [row["id"] for row in read_csv(unique)] == [id for id in entity_of if id not in dropped]
    assert f"{len(set(entity_of.values())):,} entities" in said
    assert f"{len(dropped)} duplicates dropped" in said


def test_records_with_one_id_in_two_scopes_are_two_entities(blockboost, crm, tmp_path):
    records = write_csv(tmp_path / "in.csv", [crm.rows[0] | {"tenant": tenant} for tenant in "ab"])
    blockboost("dedupe", records, "--model", crm.model, "--scope", "tenant", "--entities", tmp_path / "e.csv")
    assert read_csv(tmp_path / "e.csv") == [
        {"id": "0", "entity": "e1", "scope": "a"},
        {"id": "0", "entity": "e2", "scope": "b"},
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name a file to write"),
        (["--out", "a.csv", "--unique", "./a.csv"], "a file of their own"),
        (["--unique", "a.xlsx"], "not .xlsx"),
    ],
)
def test_destinations_are_checked_first(blockboost, crm, flags, message):
    assert message in blockboost("dedupe", crm.records, *flags, status=1).err


def test_unique_never_replaces_its_input(blockboost, crm):
    assert "is an input too" in blockboost("dedupe", crm.records, "--unique", crm.records, status=1).err
