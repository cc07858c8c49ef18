"""The gate with real models, and no broker."""

import random

import numpy as np
import pytest

import blockboost
from blockboost import Records
from blockboost.model_file.parts import Plan
from blockboost_worker.demo import contacts
from blockboost_worker.retraining import gate
from blockboost_worker.retraining.trial import Trial, try_model
from blockboost_worker.retraining.verdicts import Feedback
from blockboost_worker.settings.retraining import GateSettings
from blockboost_worker.stored.feedback import Verdict

TABLE, MATCHES = contacts.generate(4000, seed=8)
RECORDS = Records.from_table(TABLE)
TRUE_PAIRS = {Verdict("match", left, right).pair for left, right in MATCHES}


@pytest.fixture(scope="module")
def active():
    return blockboost.train(RECORDS)


@pytest.fixture(scope="module")
def proposed(active):
    """The pairs that someone reviewing a generous output would see."""
    return list(try_model(active.replace(delta=active.delta + 0.1), RECORDS, [RECORDS]).probabilities)


def failures(active, candidate=None, verdicts=None, **settings):
    """The records have not changed, so the active model is also the control."""
    feedback = Feedback.of(verdicts or {}, [RECORDS])
    candidate = candidate or blockboost.train(
        RECORDS, matches=feedback.training_pairs(True), non_matches=feedback.training_pairs(False)
    )
    checks = gate.judge(active, candidate, active, [RECORDS], feedback, GateSettings(**settings))
    print(*checks, sep="\n")
    return [check.name for check in checks if not check.passed]


def test_a_trial_on_a_sample_estimates_the_pairs_of_the_whole(active):
    pairs = len(blockboost.Deduplicator(active).add(RECORDS)) / len(RECORDS)
    assert try_model(active, RECORDS, [RECORDS]).pairs_per_record == pytest.approx(pairs, rel=0.02)
    sample = RECORDS.take(random.Random(0).sample(range(len(RECORDS)), 1000))
    assert try_model(active, sample, [RECORDS]).pairs_per_record == pytest.approx(pairs, rel=0.2)


def test_honest_feedback_passes(active, proposed):
    assert failures(active, verdicts={pair: pair in TRUE_PAIRS for pair in proposed}) == []


def test_calling_every_proposed_pair_a_match_is_stopped_though_the_held_out_verdicts_agree(active, proposed):
    failed = failures(active, verdicts=dict.fromkeys(proposed, True))
    assert "support" in failed
    assert "held-out verdicts" not in failed


def test_a_flood_of_pairs_and_a_costly_index_are_stopped(active):
    scan = active.with_parts(delta=0.95, plan=Plan())
    assert failures(active, scan)[:2] == ["pair volume", "probe cost"]


def test_verdicts_excuse_only_a_few_lost_pairs(active):
    assert failures(active, active.replace(delta=0.05), dict.fromkeys(TRUE_PAIRS, False)) == [
        "confident pairs"
    ]
    before = Trial({(str(number), "x"): 1.0 for number in range(1000)}, 0, 0)
    lost = set(list(before.probabilities)[:80])
    after = Trial(dict.fromkeys(before.probabilities.keys() - lost, 1.0), 0, 0)
    assert gate.confident_pairs(before, after, lost, GateSettings()).passed
    assert not gate.confident_pairs(before, after, set(), GateSettings()).passed


def test_held_out_verdicts_fail_only_beyond_chance():
    def passes(only_active_wrong, only_candidate_wrong):
        errors = np.repeat(
            [[True, False], [False, True], [True, True]], [only_active_wrong, only_candidate_wrong, 50], 0
        )
        return gate.held_out_verdicts(*errors.T).passed

    assert [passes(0, 0), passes(9, 0), passes(8, 12), passes(0, 9)] == [True, True, True, False]
