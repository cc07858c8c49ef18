"""The reference tables of settings and metrics, from the code."""

from collections import defaultdict

from prometheus_client import Counter, Gauge, Histogram

from blockboost_worker import cli
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.distribution import Distribution


def settings_tables() -> str:
    """Settings that the same commands share stand in one table."""
    users: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for command in cli.COMMANDS:
        schema = cli.settings_class(command)
        for name in schema.model_fields:
            usage = schema.label(name)
            if name not in schema.positional and schema.shape(name) != "switch":
                usage += " " + cli.placeholder(schema, name)
            users[
                f"`{usage}`", schema.default_text(name), schema.model_fields[name].description or ""
            ].append(command)
    groups: defaultdict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for row, commands in users.items():
        groups[tuple(commands)].append(row)
    return "\n".join(
        f"### {', '.join(commands)}\n\n{_table(('Setting', 'Default', 'Meaning'), rows)}"
        for commands, rows in sorted(groups.items(), key=lambda group: -len(group[0]))
    )


def metrics_table() -> str:
    rows = []
    for collector in vars(metrics).values():
        if isinstance(collector, Counter | Gauge | Histogram | Distribution):
            (family,) = collector.collect()
            name = family.name + "_total" * (family.type == "counter")
            labels = ", ".join(getattr(collector, "_labelnames", ()))
            rows.append((f"`{name}`", family.type, labels, family.documentation))
    return _table(("Metric", "Type", "Labels", "Meaning"), rows)


def _table(header: tuple[str, ...], rows: list) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)
