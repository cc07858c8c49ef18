import json
import re
import sys
from urllib.parse import urlencode

import yaml

from blockboost_worker.demo import contacts
from scripts.generate import ROOT
from tests.commands.running import ENVIRONMENT
from tests.deploy.tools import fetch, run, running, tool
from tests.kafka.broker import free_ports, wait_for

DEPLOY = ROOT / "deploy"


def prometheus_command(folder, port, target_port):
    """The shipped configuration, with this target and a quicker pace."""
    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "1s"
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{target_port}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return [
        tool("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]


def has_data(port, query):
    query = query.replace("$job", "blockboost").replace("$__rate_interval", "1m")
    answer = fetch(port, "/api/v1/query?" + urlencode({"query": query}))
    return answer and any(series["value"][1] != "NaN" for series in json.loads(answer)["data"]["result"])


def test_prometheus_scrapes_a_worker_and_every_query_has_data(kafka, unique, tmp_path):
    dashboard = json.loads((DEPLOY / "grafana" / "dashboards" / "blockboost.json").read_text())
    queries = {target["expr"] for panel in dashboard["panels"] for target in panel["targets"]}
    queries |= set(
        re.findall(r"\b(?:blockboost|process)_\w+", (DEPLOY / "prometheus" / "alerts.yml").read_text())
    )
    rows = contacts.generate(20_000)[0].to_pylist()
    batches = (rows[start : start + 20] for start in range(1200, len(rows), 20))
    topic, (metrics_port, port) = kafka.create_topic(unique("contacts"), 2), free_ports(2)
    kafka.produce(topic, [*rows[:1200], b"not a record"])
    worker = [
        sys.executable,
        "-m",
        "blockboost_worker",
        "worker",
        f"--metrics-port={metrics_port}",
        "--expect=20000",
    ]
    worker += ["--bootstrap", kafka.bootstrap, "--input", topic, "--output", unique("pairs")]

    def all_answered():
        kafka.produce(topic, next(batches, []))
        queries.difference_update([query for query in queries if has_data(port, query)])
        return not queries

    with (
        running(prometheus_command(tmp_path, port, metrics_port), tmp_path / "prometheus.log"),
        running(worker, tmp_path / "worker.log", env=ENVIRONMENT),
    ):
        wait_for(lambda: fetch(metrics_port, "/readyz"), "the worker")
        try:
            wait_for(all_answered, "data")
        finally:
            assert not queries
        exposed = fetch(metrics_port, "/metrics")
    run("promtool", "check", "metrics", input=exposed)
    assert 'blockboost_dead_letters_total{cause="undecodable"} 1.0' in exposed
    log = (tmp_path / "worker.log").read_text()
    assert any("At work" in entry["message"] for entry in map(json.loads, log.splitlines()))
    assert not any(row["street"] in log + exposed for row in rows[:1200] if row["street"])
