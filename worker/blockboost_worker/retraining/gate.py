"""The tests that a candidate must pass. Feedback can be wrong or hostile, so most of them do not use it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from blockboost import Model, Records
from blockboost.options import LIKELY
from blockboost.training.examples.sampling import draw
from blockboost_worker.retraining.trial import Trial, contradicts, try_model
from blockboost_worker.retraining.verdicts import Feedback
from blockboost_worker.settings.retraining import GateSettings
from blockboost_worker.stored.feedback import IdentityPair

CONFIDENT = 0.9
# Pairs that may go or come in any case, so that a few cannot decide for a small application.
_SPARE_PAIRS = 2
# Feedback must be able to correct the active model, but not to overturn it.
_MAX_EXCUSED = 0.1
_TRIAL_RECORDS = 10_000


class Check(NamedTuple):
    passed: bool
    name: str
    detail: str

    def __str__(self) -> str:
        return f"{'pass' if self.passed else 'FAIL'}  {self.name}: {self.detail}"


def judge(
    active: Model,
    candidate: Model,
    control: Model | None,
    batches: Sequence[Records],
    feedback: Feedback,
    settings: GateSettings,
) -> list[Check]:
    """`control` was trained as the candidate was but without feedback, and is None if there was none."""
    # With another seed than training's, so that on large data the candidate is judged on other records.
    seed = candidate.options.seed + 1
    sample = draw(lambda: batches, _TRIAL_RECORDS, pa.array([], pa.string()), seed).records
    before, after = try_model(active, sample, batches), try_model(candidate, sample, batches)
    checks = [
        pair_volume(before, after, settings),
        probe_cost(before, after, settings),
        confident_pairs(before, after, feedback.non_matches(), settings),
    ]
    if control is not None:
        checks.append(support(before, try_model(control, sample, batches), after, settings))
    if feedback.held_out:
        errors = (contradicts(model, feedback.held_out, feedback.records) for model in (active, candidate))
        checks.append(held_out_verdicts(*errors))
    return checks


def pair_volume(active: Trial, candidate: Trial, settings: GateSettings) -> Check:
    budget = settings.max_pairs or 2 * active.pairs_per_record + 0.5
    return _within("pair volume", "pairs", active.pairs_per_record, candidate.pairs_per_record, budget)


def probe_cost(active: Trial, candidate: Trial, settings: GateSettings) -> Check:
    budget = settings.max_visits or 3 * active.visits_per_record + 100
    return _within("probe cost", "visits", active.visits_per_record, candidate.visits_per_record, budget)


def _within(name: str, unit: str, before: float, after: float, budget: float) -> Check:
    detail = f"{after:,.2f} {unit} per record, against {before:,.2f} now and a budget of {budget:,.2f}"
    return Check(after <= budget, name, detail)


def confident_pairs(
    active: Trial, candidate: Trial, non_matches: set[IdentityPair], settings: GateSettings
) -> Check:
    confident = active.at_least(CONFIDENT)
    lost = confident - candidate.at_least(LIKELY)
    excused = min(len(lost & non_matches), int(_MAX_EXCUSED * len(confident)))
    passed = len(lost) - excused <= (1 - settings.min_kept) * len(confident) + _SPARE_PAIRS
    detail = f"keeps {len(confident) - len(lost):,} of the active model's {len(confident):,}"
    detail += f", verdicts excuse {excused:,} more" if excused else ""
    return Check(passed, "confident pairs", f"{detail}, and {settings.min_kept:.0%} are needed")


def support(active: Trial, control: Trial, candidate: Trial, settings: GateSettings) -> Check:
    """What drift has for_training the candidate, it has for_training the control too."""
    confident = candidate.at_least(CONFIDENT)
    alone = len(confident - active.at_least(LIKELY) - control.at_least(LIKELY))
    passed = alone <= settings.max_unsupported * len(confident) + _SPARE_PAIRS
    detail = f"{alone:,} of its {len(confident):,} confident pairs rest on the feedback alone"
    return Check(passed, "support", f"{detail}, and {settings.max_unsupported:.0%} may")


def held_out_verdicts(active_errors: np.ndarray, candidate_errors: np.ndarray) -> Check:
    """Fails if the candidate is worse by more than chance, by McNemar's test at two standard deviations."""
    before, after = int(active_errors.sum()), int(candidate_errors.sum())
    passed = after - before <= 2 * math.sqrt((active_errors != candidate_errors).sum())
    detail = f"contradicts {after:,} of {len(active_errors):,}, against {before:,} now"
    return Check(passed, "held-out verdicts", detail)
