"""The gate with real models, and no broker."""

import random

import numpy as np
import pytest

import blockboost
from blockboost import Records, TrainingOptions
from blockboost_worker import contacts
from blockboost_worker.feedback import Verdict
from blockboost_worker.retraining import gate
from blockboost_worker.retraining.job import train_and_judge
from blockboost_worker.retraining.settings import GateSettings
from blockboost_worker.retraining.trial import try_model

TABLE, MATCHES = contacts.generate(4000, seed=8)
RECORDS = Records.from_table(TABLE)


@pytest.fixture(scope="module")
def active():
    return blockboost.train(RECORDS.slice(0, 2000))


def verdicts(pairs, is_match):
    return {Verdict("match", left, right).pair: is_match for left, right in pairs}


def sharing(field):
    """Pairs of different people with the same value in this field."""
    last_with, pairs = {}, set()
    for record in TABLE.to_pylist():
        if record[field] and record[field] in last_with:
            pairs.add((last_with[record[field]], record["id"]))
        last_with[record[field]] = record["id"]
    return sorted(pairs - set(MATCHES))


def failures(active, feedback=None, settings=None, **options):
    arguments = feedback or {}, TrainingOptions(**options), settings or GateSettings()
    judgement = train_and_judge(active, [RECORDS], *arguments)
    print(*judgement.checks, sep="\n")
    return judgement.failed


def test_a_trial_on_a_sample_estimates_the_pairs_of_the_whole(active):
    pairs = len(blockboost.Deduplicator(active).add(RECORDS)) / len(RECORDS)
    assert try_model(active, RECORDS, [RECORDS]).pairs_per_record == pytest.approx(pairs, rel=0.02)
    sample = RECORDS.take(random.Random(0).sample(range(len(RECORDS)), 1000))
    assert try_model(active, sample, [RECORDS]).pairs_per_record == pytest.approx(pairs, rel=0.2)


def test_honest_feedback_passes(active):
    assert failures(active, verdicts(MATCHES[::2], True) | verdicts(sharing("street"), False)) == []


@pytest.mark.parametrize(
    "poison",
    [verdicts(MATCHES, False), verdicts(sharing("last_name"), True)],
    ids=["duplicates denied", "namesakes joined"],
)
def test_poisoned_feedback_is_stopped_though_its_held_out_part_agrees(active, poison):
    assert set(failures(active, poison)) - {"held-out verdicts"}


def test_a_flood_of_pairs_and_a_costly_index_are_stopped(active):
    assert failures(active, settings=GateSettings(max_visits=0.01), delta=0.95) == [
        "pair volume",
        "probe cost",
    ]


def test_losing_confident_pairs_is_stopped(active):
    assert failures(active, delta=0.05) == ["confident pairs"]


def test_held_out_verdicts_fail_only_beyond_chance():
    def passes(only_active_wrong, only_candidate_wrong):
        errors = np.repeat(
            [[True, False], [False, True], [True, True]], [only_active_wrong, only_candidate_wrong, 50], 0
        )
        return gate.held_out_verdicts(*errors.T).passed

    assert [passes(0, 0), passes(9, 0), passes(8, 12), passes(0, 9)] == [True, True, True, False]
