"""One batch through a worker, from top to bottom: probe, store, expire, and record."""

from dataclasses import replace

import numpy as np

from blockboost import BlockBoostError, Model
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.kafka.writes import Write
from blockboost_worker.runtime import metrics
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.settings.durations import milliseconds
from blockboost_worker.stored import ledger
from blockboost_worker.stored.frame import Frame
from blockboost_worker.stored.layout import Layout
from blockboost_worker.stored.state import StateRows, homes_of
from blockboost_worker.stream.batch_writes import BatchWrites
from blockboost_worker.stream.engine import Applied, Engine
from blockboost_worker.stream.state_log import LogWriter

_MIN_SAMPLE = 20


class Applier:
    def __init__(
        self, settings: WorkerSettings, layout: Layout, writes: BatchWrites, state: LogWriter
    ) -> None:
        self._settings, self._layout, self._writes, self._state = settings, layout, writes, state

    def apply(
        self, engine: Engine, frame: Frame, first_sequence: int, expired_before: int | None
    ) -> tuple[Applied, list[Write]]:
        """The frame's messages in order, then the expiry. Never call it twice for the same messages."""
        settings, layout, model, rows = self._settings, self._layout, engine.model, frame.rows
        sequences = np.arange(first_sequence, first_sequence + len(frame))
        owned, good = np.ones(len(frame), bool), as_numpy(rows["cause"].is_null())
        if layout.workers > 1:
            owned = homes_of(rows["identity"]) % layout.workers == settings.shard
        codes = frame.codes_of(model)
        if not first_sequence:
            _refuse_records_for_another_model(model, codes[good & ~as_numpy(rows["delete"])])
        frame = replace(frame, codes=codes, model=model.id)

        outcomes, writes = np.full(len(frame), ledger.DEAD, np.uint8), []
        if good.any():
            records, mine = frame.filter(good), owned[good]
            with metrics.STAGE_SECONDS.labels("probe").time():
                changes = engine.apply(
                    records, sequences[good], mine if layout.shards else None, not frame.silent
                )
            outcomes[good] = changes.outcomes
            if not frame.silent:
                events = engine.events(records, sequences[good], mine, changes, settings.min_probability)
                writes.append(self._writes.events(*events))

        changed = owned & good
        stored = frame.filter(changed)
        replaces = bool((outcomes[changed] != ledger.NEW).any())
        writes.append(self._state.append(StateRows.of_frame(stored.rows, sequences[changed]), replaces))
        if expired_before is not None:
            expired = engine.index.expire(expired_before)
            metrics.EXPIRED.inc(len(expired))
            writes.append(self._state.append(StateRows.deleting(expired), replaces=len(expired) > 0))
        if (dead := owned & ~good).any():
            writes.append(self._writes.dead_letters(rows.filter(dead)))

        place = layout.generation, settings.shard, layout.workers, first_sequence + len(frame) - 1
        header = ledger.LedgerHeader(
            *place, model.id, milliseconds(settings.window), expired_before, frame.silent
        )
        own_rows = rows if owned.all() else rows.filter(owned)
        writes.append(self._writes.ledger(header, own_rows, sequences[owned], outcomes[owned]))
        return Applied(stored, sequences[changed], expired_before), writes


def _refuse_records_for_another_model(model: Model, first_codes: np.ndarray) -> None:
    if len(first_codes) >= _MIN_SAMPLE and not model.can_pair(first_codes).any():
        raise BlockBoostError(
            f"the first {len(first_codes)} records have too few of the model's fields "
            f"({', '.join(model.field_names)}): pass another --model, or --rename the fields"
        )
