"""Training, step by step: the code, δ, the plan and the scorer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from pydantic import ValidationError

from blockboost import planners
from blockboost.errors import BlockBoostError
from blockboost.indexing.layout import GROUP
from blockboost.model import Model
from blockboost.options import MOST_BITS, TrainingOptions
from blockboost.parts import Block, Parts, Plan, Stump, Summary, Word
from blockboost.records import Records
from blockboost.training import stumps
from blockboost.training.boosting import keep_views, to_words
from blockboost.training.labels import Labels, NamedPairs
from blockboost.training.planning import Planner
from blockboost.training.radius import Volume, choose_delta
from blockboost.training.scoring import train_scorer
from blockboost.training.study import PairSet, Progress, Study
from blockboost.training.verdicts import Verdicts
from blockboost.training.views import mean_lengths

import os
P = lambda n, d: float(os.environ.get(n, d))
_STREAM = 1_000_000  # records that a model is planned for, unless it is told otherwise
_SMALL, _LARGE = 5000, 200_000  # an index to scan; one whose memory matters


def train(
    records: Any | Callable[[], Iterable[Records]],
    options: TrainingOptions | None = None,
    *,
    matches: NamedPairs | None = None,
    non_matches: NamedPairs | None = None,
    progress: Progress | None = None,
    **overrides: Any,
) -> Model:
    """Learn a model from dicts, a data frame, `Records`, or a function that yields batches of them afresh.

    Labels are optional pairs of ids. Other keywords are those of `TrainingOptions`; here `link` may also name
    the column that holds each record's source, and `id` and `scope` name theirs.
    """
    link = overrides["link"] if isinstance(overrides.get("link"), str) else None
    columns = overrides.pop("id", None), link, overrides.pop("scope", None)
    try:
        options = TrainingOptions(**dict(options or TrainingOptions()) | overrides | ({"link": True} if link else {}))
    except ValidationError as error:
        problem = error.errors()[0]
        raise BlockBoostError(": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])) from error
    whole = None if callable(records) else [Records.from_table(records, *columns)]

    def batches() -> Iterable[Records]:
        return whole or (Records.from_table(batch, *columns) for batch in records())

    rng, progress = np.random.default_rng(options.seed), progress or (lambda stage, done, total: None)
    study = Study(batches, options, Labels(matches, non_matches, rng), progress)
    return _Trainer(study, options, rng, progress).model()


class _Trainer:
    def __init__(self, study: Study, options: TrainingOptions, rng: np.random.Generator, progress: Progress) -> None:
        self._study, self._outline, self._options, self._rng = study, study.outline, options, rng
        self._progress = progress
        self._expect = options.expect or max(study.total, _STREAM)
        progress("Boosting", 0, 4)
        self._verdicts = Verdicts(study, options.link, rng)

    def model(self) -> Model:
        study, options, verdicts = self._study, self._options, self._verdicts
        self._progress("Boosting", 1, 4)
        code: dict[str, Any] = {"stumps": self._stumps()} if options.method == "stumps" else {"words": self._words()}
        draft = Model(Parts(vocabulary=self._outline.vocabulary, **code, top=options.top, link=options.link, expect=self._expect, options=options))
        draft = draft.trim(options.bits or MOST_BITS)

        distance, allowed = _distances(draft, study.near)
        made_up, _ = _distances(draft, self._outline.made_up)
        known = _distances(draft, study.labelled)[0][study.verdicts]
        # Scopes and exact fields turn most strangers away.
        growth = self._expect / study.total * max(1e-3, allowed.mean() if len(allowed) else 1)
        volume = Volume.of(distance, verdicts.match * allowed, np.where(allowed, verdicts.close, 0), study.anchors, growth)
        likely = distance[verdicts.match > 0.5]
        delta = choose_delta(options, volume, known if len(known) >= 200 else np.append(likely, known), made_up)
        self._progress("Boosting", 2, 4)
        plan, visits = self._plan(draft, delta, distance)
        self._progress("Boosting", 3, 4)
        trees = train_scorer(draft, study, verdicts, distance, self._rng)
        parts = draft.parts.model_copy(update={"delta": delta, "plan": plan, "trees": trees})
        summary = self._summary(Model(parts), min(options.top, volume.at(delta)), visits, distance)
        self._progress("Boosting", 4, 4)
        return Model(Parts(**dict(parts) | {"summary": summary}))

    def _words(self) -> tuple[Word, ...]:
        """Codes fill whole cache lines. Long text needs many bits; a large index cannot afford them."""
        fields, views = self._outline.fields, self._outline.views
        is_long = mean_lengths(fields, self._study.sample).max() > 30 or len(fields) > 15
        count = (29 if is_long else 13 if len(fields) <= 10 else 21) if self._expect > _LARGE else 61 if is_long else 29
        count = int(P("WORDS", count))
        if self._options.bits:
            count = -(-self._options.bits // 64)
        kept = keep_views(views, self._verdicts.weights, len(fields), count)
        return to_words(views, self._verdicts.boost(kept), kept, count, seed=2 + self._options.seed)

    def _stumps(self) -> tuple[Stump, ...]:
        options, views = self._options, self._outline.views
        widest = max(view.last - view.first for view in views)
        if options.features == "sif":
            chosen = [view for view in views if view.tokeniser in ("sif", "vector")] or views[:1]
        else:
            whole = [view for view in views if view.last - view.first == widest > 0 and view.tokeniser == "trigrams"]
            chosen = views[: len(self._outline.fields)] + whole
        blocks = [
            Block(view=view, seed=seed, features="minhash" if options.features == "minhash" and view.tokeniser != "vector" else "projections")
            for view in chosen
            for seed in range((1 + 3 * (view.last - view.first == widest)) * (1 + (options.features == "minhash")))
        ]
        rounds = options.bits or stumps.USUAL_ROUNDS
        lefts, rights = zip(*(pairs.sides() for pairs in self._matches(self._verdicts.match > 0.6, 1500)), strict=True)
        learnt = stumps.boost_stumps(
            self._outline.vocabulary,
            blocks,
            (Records.concat(lefts), Records.concat(rights)),
            rounds,
            self._rng,
            lambda done: self._progress("Choosing stumps", done, rounds),
        )
        self._progress("Choosing stumps", rounds, rounds)
        if not learnt:
            raise BlockBoostError("no stump does better than chance on these records; use the method 'views'")
        return learnt

    def _matches(self, mined: np.ndarray, most: int) -> tuple[PairSet, PairSet, PairSet]:
        """Up to `most` each of the labelled, the mined and the made-up matches."""
        study, made_up = self._study, self._outline.made_up
        labelled = study.labelled.only(np.flatnonzero(study.verdicts)[:most])
        found = study.near.only(self._rng.permutation(np.flatnonzero(mined))[:most])
        return labelled, found, made_up.only(np.arange(min(most, len(made_up))))

    def _plan(self, draft: Model, delta: float, distance: np.ndarray) -> tuple[Plan, float]:
        """The plan, and the entries that a probe should visit on average while the index fills."""
        options, study, expect = self._options, self._study, self._expect
        if options.planner == "sampled":
            return planners.sampled(draft.metric, delta, expect, options.lsh_k, options.lsh_l, options.seed), 0
        if options.planner == "pigeonhole" or (options.planner == "auto" and expect <= _SMALL):
            plan = planners.pigeonhole(draft.metric, delta, expect)
            return plan, 0 if plan.substrings else expect / 2

        strangers = study.sample
        if study.total < 20 * len(strangers):  # the sample holds pairs that do not grow with the index
            repeated = study.near.right[(self._verdicts.close > 0.3) & (study.near.right > study.near.left)]
            strangers = strangers.take(np.setdiff1d(np.arange(study.anchors), repeated))
        planner = Planner(self._outline.vocabulary, self._outline.views, strangers)
        # The plan must also reach the harder matches, which hide among the doubtful pairs.
        chance = np.where(distance <= delta, np.maximum(self._verdicts.match, P("DOUBT", 0.03) * (1 - self._verdicts.close)), 0)
        sets = self._matches(self._rng.random(len(chance)) < chance, 8000)
        totals = (len(sets[0]) * 4, len(sets[1]), 50 + P("MADE", 0.15) * len(sets[1]))
        plan, visits = planner.plan(
            np.hstack([planner.similarities(*pairs.sides()) for pairs in sets]),
            np.concatenate([np.full(len(pairs), total / max(1, len(pairs))) for pairs, total in zip(sets, totals, strict=True)]),
            expect // 2,
            max(P("VISITS", 16), min(expect / 20, 1.5e7 / expect)),
            int(P("TABLES", 24 if expect > _LARGE else 64)),
        )
        return (plan, visits) if plan.substrings else (Plan(), expect / 2)

    def _summary(self, model: Model, pairs: float, visits: float, distance: np.ndarray) -> Summary:
        study, match = self._study, self._verdicts.match
        sample = study.sample.slice(0, 5000)
        codes = model.encode(sample)
        keys = np.count_nonzero(codes.view(np.uint32)[:, 2 * model.metric.stored :]) / len(sample)
        identity = sample.identities().nbytes / len(sample)
        margins = np.where(match > 0.5, 1 - distance, distance - 1)  # y · f(A, B)
        notes = [f"{name} tells one thing from another: pairs that differ in it are unlikely" for name in study.deciding]
        if np.count_nonzero(match > 0.5) < 20 and not study.verdicts.any():
            notes.append("few likely duplicates were found, so the model rests on made-up ones; retrain on more records")
        blank = 1 - model.has_evidence(codes).mean()
        if blank > 0.001:
            notes.append(f"{blank:.1%} of the records have too little evidence to match anything")
        return Summary(
            records=study.total,
            pairs_per_record=pairs,
            visits_per_record=visits,
            bytes_per_record=8 * model.metric.stored + 25 + identity + 11 * keys,
            bit_balance=model.bit_balance(codes),
            missing_share=model.missing_share(codes),
            ignored=study.ignored,
            notes=tuple(notes),
            training_pairs=len(margins),
            margin_errors=tuple((theta, float(np.mean(margins <= 2 * theta))) for theta in (0.02, 0.05, 0.1, 0.2, 0.4) if len(margins)),
        )


def _distances(model: Model, pairs: PairSet) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's distance, and whether scopes and exact fields let it be a pair."""
    codes = model.check_codes(model.encode(pairs.records))
    groups = codes[:, model.metric.stored + GROUP]
    return model.metric.between(codes, pairs.left, codes, pairs.right), groups[pairs.left] == groups[pairs.right]
