import json
import shlex

from blockboost_worker import cli
from scripts.generate import ROOT
from tests.deploy.tools import run


def test_the_file_is_valid_its_ports_are_on_loopback_and_its_commands_parse():
    config = run("docker-compose", "-f", ROOT / "deploy" / "compose.yaml", "config", "--format", "json")
    services = json.loads(config)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    worker, feed = services["worker"], services["feed"]
    _, working = cli.parse(worker["command"], worker["environment"])
    (_, saving), (_, feeding) = (
        cli.parse(shlex.split(step.partition("blockboost")[2]), feed["environment"])
        for step in feed["command"][0].split("&&")
    )
    assert (feeding.records, feeding.input) == (saving.save, working.input)
