"""Every Prometheus metric, in one place. No label grows with the data, and none holds a record's value."""

import math
import time

import numpy as np
from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from blockboost_worker.runtime.distribution import Distribution
from blockboost_worker.runtime.health import HEALTH

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

disable_created_metrics()

READY = Gauge("blockboost_ready", "1 while the process takes messages and Kafka answers.")

# What was applied
RECORDS = Counter("blockboost_records", "Messages applied, by outcome.", ["outcome"])
PAIRS = Counter("blockboost_pairs", "Pair events.")
DISTANCES = Distribution(
    "blockboost_pair_distance", "The distances of pair events.", [step / 20 for step in range(21)]
)
WITHDRAWALS = Counter("blockboost_withdrawals", "Withdraw events.")
DEAD_LETTERS = Counter("blockboost_dead_letters", "Bad messages, by cause.", ["cause"])
EXPIRED = Counter("blockboost_expired_records", "Records that left the window.")
LATE = Counter("blockboost_late_records", "Records that came after their window had passed.")
HASHED = Counter("blockboost_hashed_records", "Messages that a hasher wrote to the journal.")
SKIPPED_SPANS = Counter("blockboost_skipped_spans", "Parts of journal frames that were skipped after a gap.")

# Kafka
LAG = Gauge("blockboost_lag_messages", "Input messages, journal frames or ledger entries still to read.")
COMMITS = Counter("blockboost_commits", "Transactions committed.")
ABORTS = Counter("blockboost_aborts", "Transactions or frames that failed and were sent again.")
LATENCY = Distribution(
    "blockboost_latency_seconds", "From a record's event time to its commit.", (*_SECONDS, 30, 60, 300, 1800)
)
STAGE_SECONDS = Histogram(
    "blockboost_stage_seconds", "Time per batch, by stage.", ["stage"], buckets=_SECONDS
)

# The index
PROBES = Counter("blockboost_probes", "Messages that went to the index.")
VISITED = Counter("blockboost_visited_entries", "Index entries that probes visited.")
CAPPED = Counter("blockboost_capped_probes", "Probes that stopped at a hot bucket's cap.")
WITHOUT_EVIDENCE = Counter("blockboost_records_without_evidence", "Records with too few values to pair.")
LIVE_RECORDS = Gauge("blockboost_live_records", "Records in the index.")
INDEX_BYTES = Gauge("blockboost_index_bytes", "Memory that the index holds.")
STATE_ROWS = Gauge("blockboost_state_rows", "Rows that a restore would read, live or not.")
MEMORY_BUDGET = Gauge("blockboost_memory_budget_bytes", "The memory at which the worker stops.")
BUILD_PROGRESS = Gauge(
    "blockboost_build_progress_ratio", "How far a restore or a new model's build has come."
)

# The resolver and look-ups
RESOLVED = Counter("blockboost_resolved_records", "Messages that the resolver applied.")
DROPPED = Counter("blockboost_dropped_duplicates", "Messages that were kept out of the unique topic.")
UNIQUE = Counter(
    "blockboost_unique_messages", "Messages judged: `kept`, or the rule that dropped them.", ["result"]
)
ENTITY_CHANGES = Counter("blockboost_entity_changes", "Records that got, changed or lost their entity.")
RESOLVER_RECORDS = Gauge("blockboost_resolver_live_records", "Records that have an entity.")
LOOKUP_SECONDS = Histogram("blockboost_lookup_seconds", "Time to answer a look-up.", buckets=_SECONDS)

# The model and its drift
MODEL = Gauge("blockboost_model_info", "The model in use.", ["model"])
MODEL_AGE = Gauge("blockboost_model_age_seconds", "Time since the model in use was published.")
MODELS_REFUSED = Counter("blockboost_models_refused", "Activated models that were damaged or unfit.")
SCANNED_PAIRS = Counter("blockboost_scanned_pairs", "Pairs within delta that sampled exact scans found.")
SCANNED_PAIRS_FOUND = Counter("blockboost_scanned_pairs_found", "Those of them that the index found too.")
INDEX_RECALL = Gauge("blockboost_index_recall_ratio", "The index's share of recent pairs from exact scans.")
BIT_BALANCE = Gauge("blockboost_bit_balance", "The bit balance of recent codes.")
TRAINED_BIT_BALANCE = Gauge("blockboost_trained_bit_balance", "The bit balance at training time.")
MISSING_SHARE = Gauge("blockboost_missing_ratio", "Recent records that lack a field.", ["field"])
TRAINED_MISSING_SHARE = Gauge("blockboost_trained_missing_ratio", "The same at training time.", ["field"])

READY.set_function(lambda: HEALTH.why_unready() is None)
INDEX_RECALL.set(math.nan)
# A series that starts at zero shows its first rise to `rate` and `increase`.
for _result in ("kept", "copy", "unique-ignore", "unique-by", "unique-probability"):
    UNIQUE.labels(_result)

_published: dict[str, float] = {}


def observe_latency(event_times: np.ndarray) -> None:
    """Times are in milliseconds, and 0 where a message has none."""
    LATENCY.observe(np.maximum(0, time.time() - event_times[event_times > 0] / 1000))


def note_publications(times: dict[str, float]) -> None:
    _published.update(times)


def use_model(model_id: str) -> None:
    MODEL.clear()
    MODEL.labels(model_id).set(1)
    MODEL_AGE.set_function(lambda: time.time() - _published.get(model_id, math.nan))
