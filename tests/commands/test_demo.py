import re

from tests.commands.running import read_csv


def test_the_demo_streams_through_the_worker_and_ends_with_its_figures(blockboost):
    shown = blockboost("demo", "--count", 5000).out
    assert shown.count("Duplicate: distance") >= 3
    assert float(re.search(r"recall +([\d.]+)%", shown)[1]) >= 95
    assert float(re.search(r"precision +([\d.]+)%", shown)[1]) >= 85
    assert "pairs per record" in shown
    assert "records/s" in shown
    entities, people = (
        int(n.replace(",", "")) for n in re.search(r"entities +([\d,]+), for ([\d,]+)", shown).groups()
    )
    assert abs(entities - people) < 0.05 * people
    assert int(re.search(r"copies dropped +(\d+)", shown)[1]) > 0
    assert re.search(r"others dropped +0\b", shown)


def test_saved_contacts_are_the_generators(blockboost, crm, tmp_path):
    blockboost("demo", "--count", 2000, "--seed", 1, "--save", tmp_path / "contacts.csv")
    assert read_csv(tmp_path / "contacts.csv") == crm.rows
