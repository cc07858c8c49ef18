from types import SimpleNamespace

import pytest

from blockboost_worker import cli
from blockboost_worker.demo import contacts
from tests.commands.running import write_csv


@pytest.fixture(scope="session")
def crm(tmp_path_factory):
    """Contacts, their true pairs and a model of them, as files."""
    folder = tmp_path_factory.mktemp("crm")
    table, matches = contacts.generate(2000, seed=1)
    records = write_csv(folder / "contacts.csv", table.to_pylist())
    labels = write_csv(folder / "matches.csv", [{"left": left, "right": right} for left, right in matches])
    model = folder / "contacts.model"
    assert cli.main(["train", str(records), "--out", str(model), "--expect", "2000"]) == 0
    return SimpleNamespace(
        rows=table.to_pylist(), truth=set(matches), records=records, matches=labels, model=model
    )


@pytest.fixture
def blockboost(capsys):
    """Runs a command in this process, checks its exit status, and gives what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        result = cli.main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert result == status, printed.err
        return printed

    return run
