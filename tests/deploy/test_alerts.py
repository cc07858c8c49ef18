import re

import pytest
import yaml

from scripts.generate import ROOT
from tests.deploy.tools import run

RULES = ROOT / "deploy" / "prometheus" / "alerts.yml"
ALERTS = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]

# A sample a minute: an hour of health, an hour of trouble, and then health again.
STEADY = "0+6000x520"


def gauge(well, ill):
    return f"{well}+0x59 {ill}+0x59 {well}+0x400"


def counter(well, ill):
    return f"0+{well}x59 {60 * well}+{ill}x59 {60 * (well + ill)}+{well}x400"


SERIES = {
    "Down": {"up": gauge(1, 0)},
    "Absent": {"blockboost_ready": "1+0x59 _x60 1+0x400"},
    "Restarting": {"process_start_time_seconds": counter(0, 60)},
    "NotReady": {"blockboost_ready": gauge(1, 0)},
    "Stalled": {"blockboost_commits_total": counter(30, 0), "blockboost_build_progress_ratio": gauge(1, 1)},
    "FallingBehind": {"blockboost_lag_messages": "5000+0x59 5000+900x59 59000-100x400"},
    "Aborts": {"blockboost_aborts_total": counter(0, 1)},
    "DeadLetters": {"blockboost_dead_letters_total": counter(6, 120), "blockboost_records_total": STEADY},
    "DropRate": {
        "blockboost_dropped_duplicates_total": counter(180, 3000),
        "blockboost_resolved_records_total": STEADY,
    },
    "Memory": {
        "process_resident_memory_bytes": gauge(50, 90),
        "blockboost_memory_budget_bytes": gauge(100, 100),
    },
    "ModelRefused": {"blockboost_models_refused_total": "0+0x99 1+0x420"},
    "LowIndexRecall": {
        "blockboost_scanned_pairs_found_total": counter(5950, 3000),
        "blockboost_scanned_pairs_total": STEADY,
    },
    "HotBuckets": {"blockboost_capped_probes_total": counter(60, 3000), "blockboost_probes_total": STEADY},
    "FieldMissing": {
        "blockboost_missing_ratio": gauge(0.2, 0.9),
        "blockboost_trained_missing_ratio": gauge(0.1, 0.1),
    },
}


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_is_quiet_then_fires_then_clears(alert, tmp_path):
    series = SERIES[alert.removeprefix("BlockBoost")]
    firing = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)'
    case = {
        "interval": "1m",
        "input_series": [
            {"series": f'{name}{{job="prod/blockboost", instance="a"}}', "values": values}
            for name, values in series.items()
        ],
        "promql_expr_test": [
            {"expr": firing, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": count}]}
            for minute, count in ((59, 0), (119, 1), (500, 0))
        ],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yml")


def test_the_runbook_has_an_entry_for_each_alert():
    assert (
        re.findall(r"^### (BlockBoost\w+)", (ROOT / "docs/guides/runbook.md").read_text("utf-8"), re.M)
        == ALERTS
    )
