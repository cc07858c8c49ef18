"""Writes the files that follow from the code. A test fails while any of them is out of date."""

import json
from pathlib import Path
from textwrap import indent

from scripts.dashboard import dashboard
from scripts.reference import metrics_table, settings_tables

ROOT = Path(__file__).absolute().parents[1]
_MARK = "<!-- The rest of this page is written by `make generate`. -->\n"
_RULES_HEAD = """\
# Written by `make generate` from deploy/prometheus/alerts.yml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: blockboost
spec:
"""


def generated() -> dict[str, str]:
    """Each file's path and proper content."""
    return {
        "docs/reference/settings.md": _page("docs/reference/settings.md", settings_tables()),
        "docs/reference/metrics.md": _page("docs/reference/metrics.md", metrics_table()),
        "deploy/grafana/dashboards/blockboost.json": json.dumps(dashboard(), indent=1) + "\n",
        "k8s/components/prometheus/rules.yaml": _RULES_HEAD
        + indent(_read("deploy/prometheus/alerts.yml"), "  "),
    }


def _read(path: str) -> str:
    return (ROOT / path).read_text("utf-8")


def _page(path: str, tables: str) -> str:
    return f"{_read(path).partition(_MARK)[0]}{_MARK}\n{tables}"


if __name__ == "__main__":
    for path, content in generated().items():
        (ROOT / path).write_text(content, "utf-8")
