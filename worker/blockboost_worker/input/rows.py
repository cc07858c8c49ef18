"""Turns input messages into rows, and stops the process when most of them are bad."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message

from blockboost import BlockBoostError, Records
from blockboost.kernels.arrow import from_binaries, from_texts, spread
from blockboost_worker.messages.causes import Cause
from blockboost_worker.messages.decoder import Decoder
from blockboost_worker.settings.application import ReadingSettings
from blockboost_worker.stored.dead_letters import pack_original
from blockboost_worker.stored.frame import ROWS
from blockboost_worker.stored.input_memory import INPUT_MEMORY, InputMemory

_CLOCK_SKEW_MS = 300_000
_RECENT_MESSAGES = 20_000
_MIN_SAMPLE = 100


class RowReader:
    def __init__(
        self, settings: ReadingSettings, compacted: set[str], memory: bytes, pause: Callable[[float], None]
    ) -> None:
        self._settings = settings
        self._memory = INPUT_MEMORY.unpack(memory) if memory else InputMemory()
        self._decoder = Decoder(settings, compacted, pause, self._memory.topics)
        self._topics = pa.array(settings.input, pa.string())

    def memory(self) -> bytes:
        return INPUT_MEMORY.pack(self._memory)

    def read(
        self, messages: list[Message], fields: Sequence[str]
    ) -> tuple[pa.RecordBatch, Records, np.ndarray]:
        """One row and record for each message, and which rows have an event time that can be trusted."""
        decoded = self._decoder.decode(messages, fields)
        identities = decoded.records.identities()
        payloads, dead = decoded.payloads, decoded.dead
        self._stop_if_mostly_bad(messages, dead)

        good = np.ones(len(messages), bool)
        causes = pa.nulls(len(messages), pa.string())
        if dead:
            good[list(dead)] = False
            causes = spread(from_texts(list(dead.values())), np.array(list(dead)), len(messages))
            identities = pc.if_else(good, identities, "")
            originals = from_binaries([pack_original(messages[row]) for row in sorted(dead)])
            payloads = pc.replace_with_mask(payloads, ~good, originals)
        # A time in the future would expire everything else, and its own record never.
        now = int(time.time() * 1000)
        timely = decoded.times <= now + _CLOCK_SKEW_MS
        origins = [self._topics.take(decoded.topics), decoded.partitions, decoded.offsets]
        contents = [decoded.deletes & good, causes, payloads]
        rows = pa.record_batch([*origins, identities, np.where(timely, decoded.times, now), *contents], ROWS)
        return rows, decoded.records, good & timely & (decoded.times > 0)

    def _stop_if_mostly_bad(self, messages: list[Message], dead: dict[int, Cause]) -> None:
        memory = self._memory
        kept = (1 - 1 / _RECENT_MESSAGES) ** len(messages)
        memory.recent = memory.recent * kept + len(messages)
        memory.recent_dead = memory.recent_dead * kept + len(dead)
        share = memory.recent_dead / memory.recent
        limit = self._settings.max_dead_share
        if memory.recent >= _MIN_SAMPLE and min(share, len(dead) / len(messages)) > limit:
            cause = Counter(dead.values()).most_common(1)[0][0]
            example = messages[next(row for row in dead if dead[row] == cause)]
            raise BlockBoostError(
                f"{share:.0%} of recent messages are bad, mostly `{cause.value}`, as at {example.topic()} "
                f"partition {example.partition()} offset {example.offset()}. "
                f"The message {cause.explanation}. "
                "To send them all to the dead letters, pass --max-dead-share 1"
            )
