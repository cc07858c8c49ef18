import subprocess
import sys
from pathlib import Path

import pytest

from blockboost.errors import BlockBoostError
from blockboost_worker import cli
from tests.commands.running import ENVIRONMENT

DEDUPE = ["dedupe", "in.csv", "--out", "pairs.csv"]
FEED = ["feed", "in.csv", "--bootstrap", "127.0.0.1:1", "--input", "contacts"]


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "settings.toml").write_text(text)
        return ["--config", str(tmp_path / "settings.toml")]

    return write


def test_a_flag_beats_a_variable_and_a_variable_beats_the_file(config):
    arguments = [*DEDUPE, *config("top = 1\nseed = 1\nexpect = 1"), "--top", "3"]
    _, settings = cli.parse(arguments, {"BLOCKBOOST_TOP": "2", "BLOCKBOOST_SEED": "2"})
    assert (settings.top, settings.seed, settings.expect) == (3, 2, 1)


def test_one_file_serves_every_command_and_a_table_serves_one(config):
    file = config('output = "pairs"\nmin-probability = 0.2\ntop = 5\n[dedupe]\ntop = 7\n[train]\ntop = 9')
    _, settings = cli.parse([*DEDUPE, *file], {})
    assert (settings.top, settings.min_probability) == (7, 0.2)


def test_the_file_and_positional_settings_may_come_from_variables(config):
    variables = {"BLOCKBOOST_CONFIG": config('out = "p.csv"')[1], "BLOCKBOOST_RECORDS": "r.csv"}
    _, settings = cli.parse(["dedupe"], variables)
    assert (settings.records, settings.out) == (Path("r.csv"), Path("p.csv"))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["a, b"], ("a", "b")), (["a", "--fields", "b"], ("a", "b")), (['["a,b"]'], ("a,b",))],
)
def test_lists_take_commas_repeats_or_json(flags, expected):
    assert cli.parse([*DEDUPE, "--fields", *flags], {})[1].fields == expected


def test_tables_merge_across_file_variables_and_flags(config):
    arguments = [*FEED, *config("[kafka]\nsasl.username = 'ann'"), "--kafka", "client.id=a=b,c"]
    _, settings = cli.parse(arguments, {"BLOCKBOOST_KAFKA__SASL_PASSWORD": "secret"})
    assert settings.kafka == {"sasl.username": "ann", "sasl.password": "secret", "client.id": "a=b,c"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detla = 0.5", "there is no setting detla; did you mean delta"),
        ("[dedupe]\noutput = 'x'", "there is no setting output"),
        ("top = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named(config, text, message):
    with pytest.raises(BlockBoostError, match=message):
        cli.parse([*DEDUPE, *config(text)], {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dedup"], "invalid choice"),
        (["dedupe"], "RECORDS is required"),
        ([*DEDUPE, "--top", "many"], "--top: "),
        ([*DEDUPE, "--tpo", "1"], "unrecognized arguments: --tpo"),
        ([*DEDUPE, "--delta", "0.5", "--recall", "0.9"], "only one of"),
        ([*DEDUPE, "--config", "absent.toml"], "absent.toml: No such file"),
        ([*FEED, "--kafka", "hunter2"], "--kafka takes KEY=VALUE"),
        ([*DEDUPE, "--out", "pairs.parquet"], "write CSV, not .parquet"),
        (DEDUPE, "in.csv: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(capsys, arguments, message):
    assert cli.main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert "hunter2" not in line


def test_help_for_every_command_needs_neither_numba_nor_arrow():
    script = """
import contextlib, sys
from blockboost_worker import cli
for command in cli.COMMANDS:
    with contextlib.suppress(SystemExit):
        cli.main([command, "--help"])
sys.exit(" ".join({"numba", "pyarrow"} & sys.modules.keys()) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("usage: blockboost") == len(cli.COMMANDS)
