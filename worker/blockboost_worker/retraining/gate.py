"""The tests that a candidate must pass. Feedback can be wrong or hostile, so most of them do not use it."""

import math
from typing import NamedTuple

import numpy as np

from blockboost_worker.retraining.settings import GateSettings
from blockboost_worker.retraining.trial import LIKELY, Trial

CONFIDENT = 0.9
# Pairs that may go or come in any case, so that a few cannot decide for a small application.
_SPARE_PAIRS = 2


class Check(NamedTuple):
    passed: bool
    name: str
    detail: str

    def __str__(self) -> str:
        return f"{'pass' if self.passed else 'FAIL'}  {self.name}: {self.detail}"


def pair_volume(active: Trial, candidate: Trial, settings: GateSettings) -> Check:
    budget = settings.max_pairs or 2 * active.pairs_per_record + 0.5
    return _within("pair volume", "pairs", active.pairs_per_record, candidate.pairs_per_record, budget)


def probe_cost(active: Trial, candidate: Trial, settings: GateSettings) -> Check:
    budget = settings.max_visits or 3 * active.visits_per_record + 100
    return _within("probe cost", "visits", active.visits_per_record, candidate.visits_per_record, budget)


def _within(name: str, unit: str, before: float, after: float, budget: float) -> Check:
    detail = f"{after:,.2f} {unit} per record, against {before:,.2f} now and a budget of {budget:,.2f}"
    return Check(after <= budget, name, detail)


def confident_pairs(active: Trial, candidate: Trial, settings: GateSettings) -> Check:
    confident = active.at_least(CONFIDENT)
    lost = len(confident - candidate.at_least(LIKELY))
    passed = lost <= (1 - settings.min_kept) * len(confident) + _SPARE_PAIRS
    detail = f"keeps {len(confident) - lost:,} of the active model's {len(confident):,}"
    return Check(passed, "confident pairs", f"{detail}, and needs {settings.min_kept:.0%}")


def support(active: Trial, control: Trial, candidate: Trial, settings: GateSettings) -> Check:
    """`control` was trained as the candidate was, but without feedback. So drift alone passes."""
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
