"""What to expect of a new model, from a trial on the sample."""

from typing import Any

import numpy as np
import pyarrow as pa

from blockboost.indexing.index import Index
from blockboost.kernels import arrow
from blockboost.model import Model
from blockboost.model_file.parts import Summary
from blockboost.records.batch import Records

USUAL_SIZE = 1_000_000  # records that a model is planned for, unless it is told otherwise
DESCRIBED = 5000  # records from which the summary is worked out


def trial_run(model: Model, sample: Records) -> tuple[np.ndarray, float]:
    """The distances of the sample's pairs, and the entries that a probe should visit as the index fills."""
    numbers, codes = np.arange(len(sample)), model.encode(sample)
    changes = Index(model).apply(arrow.numerals(numbers), codes, numbers)
    # Duplicates meet in many tables, but do not multiply with the index as chance visits do.
    earlier = np.from_dlpack(changes.left.cast(pa.int64())).astype(int)
    by_pairs = int(model.compare(codes[earlier], codes[changes.rows]).shared_substrings.sum())
    by_chance = (changes.visited - by_pairs) * model.expect / len(sample)
    return changes.distance, (by_pairs + by_chance) / len(sample)


def with_summary(model: Model, sample: Records, **seen: Any) -> Model:
    """`seen` are the members of `Summary` that do not follow from the sample's codes."""
    sample = sample.slice(0, DESCRIBED)
    codes = model.encode(sample)
    keys = np.count_nonzero(codes.view(np.uint32)[:, 2 * model.metric.stored :]) / len(sample)
    size = 8 * model.metric.stored + 25 + sample.identities().nbytes / len(sample) + 11 * keys
    balance, missing = model.bit_balance(codes), model.missing_share(codes)
    return model.with_parts(
        summary=Summary(bytes_per_record=size, bit_balance=balance, missing_share=missing, **seen)
    )
