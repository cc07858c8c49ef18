"""The Grafana dashboard. Its first row says whether all is well, and the others say why."""

from typing import Any

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_COLUMNS = 24

Panel = dict[str, Any]


def _now(name: str, labels: str = "") -> str:
    return f'{name if name.startswith("process_") else "blockboost_" + name}{{job=~"$job"{labels}}}'


def _rate(name: str) -> str:
    return f"rate({_now(name)}[$__rate_interval])"


def _sum(name: str, by: str = "") -> str:
    return f"sum by ({by}) ({_rate(name)})" if by else f"sum({_rate(name)})"


def _quantile(share: float, name: str, by: str = "le") -> str:
    return f"histogram_quantile({share}, {_sum(name + '_bucket', by)})"


def _panel(kind: str, title: str, unit: str, queries: dict[str, str], **defaults: Any) -> Panel:
    targets = [
        {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend}
        for number, (legend, query) in enumerate(queries.items())
    ]
    return {
        "type": kind,
        "title": title,
        "datasource": _SOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": {"unit": unit, **defaults}, "overrides": []},
    }


def _figure(title: str, unit: str, query: str, *steps: tuple[float | None, str], legend: str = "") -> Panel:
    """`steps` give the colour from each value up."""
    colours = [{"value": value, "color": colour} for value, colour in steps or [(None, "blue")]]
    panel = _panel("stat", title, unit, {legend: query}, thresholds={"mode": "absolute", "steps": colours})
    panel["targets"][0]["instant"] = True
    options = {"colorMode": "background", "graphMode": "none", "textMode": "name" if legend else "value"}
    return panel | {"options": options | {"reduceOptions": {"calcs": ["lastNotNull"]}}}


def _graph(title: str, unit: str, queries: dict[str, str]) -> Panel:
    return _panel("timeseries", title, unit, queries, custom={"fillOpacity": 10, "axisSoftMin": 0})


def _rows() -> list[list[Panel]]:
    green, memory = (None, "green"), _now("process_resident_memory_bytes")
    budget = f"({_now('memory_budget_bytes')} > 0)"
    probes, dropped = _sum("probes_total"), _now("unique_messages_total", ', result!="kept"')
    distances = _panel(
        "heatmap", "Distances of pairs", "short", {"{{le}}": _sum("pair_distance_bucket", "le")}
    )
    distances["targets"][0]["format"] = "heatmap"
    return [
        [
            _figure(
                "Ready",
                "percentunit",
                f'sum({_now("ready")}) / count(up{{job=~"$job"}})',
                (None, "red"),
                (1, "green"),
            ),
            _figure("Records/s", "short", _sum("records_total")),
            _figure("Lag", "short", f"max({_now('lag_messages')})", green, (100_000, "orange")),
            _figure("Latency, p99", "s", _quantile(0.99, "latency_seconds"), green, (10, "orange")),
            _figure(
                "Dead letters",
                "percentunit",
                f"{_sum('dead_letters_total')} / clamp_min({_sum('records_total')}, 1e-9)",
                green,
                (0.01, "red"),
            ),
            _figure(
                "Memory budget used",
                "percentunit",
                f"max({memory} / {budget})",
                green,
                (0.5, "yellow"),
                (0.85, "red"),
            ),
            _figure(
                "Index recall",
                "percentunit",
                f"min({_now('index_recall_ratio')})",
                (None, "orange"),
                (0.95, "green"),
            ),
            _figure("Model", "none", f"max by (model) ({_now('model_info')})", legend="{{model}}"),
        ],
        [
            _graph("Records by outcome", "cps", {"{{outcome}}": _sum("records_total", "outcome")}),
            _graph("Events", "cps", {"pairs": _sum("pairs_total"), "withdrawals": _sum("withdrawals_total")}),
            _graph(
                "Dropped by unique, by rule",
                "percentunit",
                {
                    "{{result}}": f"sum by (result) (rate({dropped}[$__rate_interval]))"
                    f" / scalar(clamp_min({_sum('unique_messages_total')}, 1e-9))"
                },
            ),
            _graph("Lag", "short", {"{{instance}}": _now("lag_messages")}),
            _graph(
                "From event time to commit",
                "s",
                {"median": _quantile(0.5, "latency_seconds"), "p99": _quantile(0.99, "latency_seconds")},
            ),
        ],
        [
            _graph(
                "Busy time by stage",
                "percentunit",
                {"{{stage}}": f"max by (stage) ({_rate('stage_seconds_sum')})"},
            ),
            _graph("Transactions", "cps", {"commits": _sum("commits_total"), "aborts": _sum("aborts_total")}),
            _graph("Dead letters by cause", "cps", {"{{cause}}": _sum("dead_letters_total", "cause")}),
            _graph(
                "Memory",
                "bytes",
                {
                    "process {{instance}}": memory,
                    "index {{instance}}": f"{_now('index_bytes')} > 0",
                    "budget": f"min({budget})",
                },
            ),
        ],
        [
            _graph("Live records", "short", {"{{instance}}": f"{_now('live_records')} and {budget}"}),
            _graph(
                "Entries visited per probe",
                "short",
                {"visited": f"{_sum('visited_entries_total')} / {probes}"},
            ),
            _graph(
                "Probes",
                "percentunit",
                {
                    "capped": f"{_sum('capped_probes_total')} / {probes}",
                    "without evidence": f"{_sum('records_without_evidence_total')} / {probes}",
                },
            ),
            _graph(
                "Restore or rebuild",
                "percentunit",
                {"{{instance}}": f"{_now('build_progress_ratio')} and {budget}"},
            ),
        ],
        [
            distances,
            _graph(
                "Missing values, above training",
                "percentunit",
                {"{{field}}": f"avg by (field) ({_now('missing_ratio')} - {_now('trained_missing_ratio')})"},
            ),
            _graph(
                "Bit balance",
                "none",
                {"now": f"max({_now('bit_balance')})", "in training": f"max({_now('trained_bit_balance')})"},
            ),
            _graph("Age of the model", "s", {"age": f"max({_now('model_age_seconds')})"}),
        ],
    ]


def dashboard() -> dict[str, Any]:
    panels: list[Panel] = []
    top = 0
    for row in _rows():
        height = 3 if row[0]["type"] == "stat" else 6
        for column, panel in enumerate(row):
            left, right = (_COLUMNS * edge // len(row) for edge in (column, column + 1))
            place = {"x": left, "y": top, "w": right - left, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": place, **panel})
        top += height
    jobs = {"query": "label_values(blockboost_ready, job)", "datasource": _SOURCE, "refresh": 2}
    return {
        "uid": "blockboost",
        "title": "BlockBoost",
        "description": "Made by scripts/dashboard.py.",
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "graphTooltip": 1,
        "templating": {
            "list": [
                {"name": "datasource", "label": "Source", "type": "datasource", "query": "prometheus"},
                {"name": "job", "label": "Application", "type": "query", **jobs},
            ]
        },
        "panels": panels,
    }
