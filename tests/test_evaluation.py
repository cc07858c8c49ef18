from itertools import combinations

import pytest

from blockboost import BlockBoostError, Deduplicator, Records, train
from blockboost.evaluation import evaluate
from blockboost_worker.demo import contacts


@pytest.fixture(scope="module", params=[False, True], ids=["dedupe", "link"])
def case(request):
    """A model, records in two scopes and three sources, their matches, and every pair that may pair."""
    link = request.param
    table, matches = contacts.generate(800, seed=2)
    rows = [
        {**row, "tenant": number // 600, "system": number % 3} for number, row in enumerate(table.to_pylist())
    ]
    records = Records.from_table(rows, link="system", scope="tenant")
    possible = {
        (a["id"], b["id"])
        for a, b in combinations(rows, 2)
        if a["tenant"] == b["tenant"] and not (link and a["system"] == b["system"])
    }
    return train(records, link=link, expect=800), records, matches, possible


def test_scores_equal_a_count_over_plain_sets(case):
    model, records, matches, possible = case
    repeated = [(right, left) for left, right in matches[:9]]
    evaluation = evaluate(model, records, [*matches, *repeated, ("0", "absent")])
    pairs = list(Deduplicator(model).add(records))
    truth = set(matches) & possible
    for delta in (None, 0.20005):
        found = {(pair.left, pair.right) for pair in pairs if delta is None or pair.distance <= delta}
        recall, reduction = len(found & truth) / len(truth), 1 - len(found) / len(possible)
        scores = evaluation.scores(delta)
        assert (scores.recall, scores.reduction_ratio) == pytest.approx((recall, reduction))
        assert scores.precision == pytest.approx(len(found & truth) / len(found))
        assert scores.h == pytest.approx(2 / (1 / recall + 1 / reduction))
    assert evaluation.ignored_matches > len(matches) - len(truth)


def test_the_best_delta_beats_every_other(case):
    evaluation = evaluate(*case[:3])
    assert evaluation.best().h == max(evaluation.scores(delta).h for delta in evaluation.distance.tolist())


def test_matches_that_name_no_records_are_refused(case):
    with pytest.raises(BlockBoostError, match="check their ids"):
        evaluate(*case[:2], [("x", "y")])
