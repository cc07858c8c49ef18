"""What a sample shows about its fields, before any real match is known."""

import numpy as np

from blockboost.model import Model
from blockboost.model_file.parts import Field, Parts, Plan
from blockboost.options import TrainingOptions
from blockboost.records.batch import Records
from blockboost.training.examples.corruptions import corrupt
from blockboost.training.examples.pair_set import PairSet
from blockboost.training.examples.sampling import find_neighbours
from blockboost.training.fields.views import ViewDistances, candidate_views
from blockboost.training.fields.vocabulary import find_placeholders, weigh_tokens
from blockboost.training.fields.word_vectors import with_word_vectors
from blockboost.training.learners.boosting import Examples, boost, keep_views, to_words

NEIGHBOURS, _MADE_UP = 32, 3000


class FieldProfile:
    """What a sample shows about some fields, before any real match is known."""

    def __init__(self, fields: list[Field], sample: Records, options: TrainingOptions) -> None:
        self._sample, self._link = sample, options.link
        self.fields = find_placeholders(fields, sample)
        self.views = candidate_views(self.fields, sample, sif=options.vectors is not None)
        self.vocabulary = weigh_tokens(self.fields, self.views, sample)
        if options.vectors is not None:
            self.vocabulary = with_word_vectors(self.vocabulary, options.vectors, sample)
        self._view_distances = ViewDistances(self.vocabulary, self.views, sample)

        originals = sample.take(np.arange(min(_MADE_UP, 20 * len(sample))) % len(sample))
        rows, rng = np.arange(len(originals)), np.random.default_rng(options.seed)
        both = Records.concat([originals, corrupt(originals, self.fields, options.seed)])
        self.made_up = PairSet(both, rows, len(rows) + rows)
        left, right = rng.integers(0, len(rows), (2, 4 * len(rows)))
        apart = left % len(sample) != right % len(sample)
        drawn = PairSet(both, left[apart], len(rows) + right[apart])
        by_view = self.measure(drawn)
        # In a small table, a random pair is now and then a match.
        strange = np.nansum(1 - by_view, axis=1) < 0.45 * np.isfinite(by_view).sum(axis=1)
        self.random = PairSet(both, drawn.left[strange], drawn.right[strange])
        self.random_by_view = by_view[strange]
        self.made_up_by_view = self.measure(self.made_up)
        self.far_by_view, self.weights = self._first_weights()

    def measure(self, pairs: PairSet) -> np.ndarray:
        """[pair, view]; the first columns are the fields' main views."""
        return self._view_distances.distances(pairs.records, pairs.left, pairs.right)

    def neighbour_model(self, weights: np.ndarray, words: int, plan: Plan) -> Model:
        """A model for finding neighbours. It ignores exact fields, or records would have too few."""
        kept = keep_views(self.views, weights, 0, words)
        fields = tuple(field.model_copy(update={"exact": False}) for field in self.fields)
        vocabulary = self.vocabulary.model_copy(update={"fields": fields})
        dealt = to_words(self.views, weights, kept, words, seed=1)
        return Model(Parts(vocabulary=vocabulary, words=dealt, plan=plan, link=self._link, delta=2))

    def _first_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """First view weights: corrupted copies are the matches, and distant neighbours the non-matches."""
        easy = [Examples(self.made_up_by_view, True, 1), Examples(self.random_by_view, False, 0.2)]
        pool = self._sample.slice(0, 15_000)
        anchors = pool.slice(0, 800)
        neighbour_model = self.neighbour_model(self._with_whole_record(boost(easy), 0.5), 13, Plan())
        near = find_neighbours(
            neighbour_model, anchors, np.arange(len(anchors)), lambda: [pool], len(pool), NEIGHBOURS
        )
        far = np.arange(len(near.left)) - np.searchsorted(near.left, near.left) >= 12
        copies = self.made_up.sides(np.arange(len(anchors)))[1]
        left, right = near.left[far], near.right[far]
        both, with_copies = Records.concat([near.records, copies]), np.append(left, len(near.records) + left)
        by_view = self.measure(PairSet(both, with_copies, np.tile(right, 2)))
        return by_view[len(left) :: 4], self._with_whole_record(
            boost([*easy, Examples(by_view, False, 2)]), 0.3
        )

    def _with_whole_record(self, weights: np.ndarray, share: float) -> np.ndarray:
        """Give `share` of the weight to views of the whole record: real errors move text between fields."""
        widest = max(view.last - view.first for view in self.views)
        whole = np.array(
            [view.last - view.first == widest and "trigrams" in view.tokeniser for view in self.views]
        )
        mixed = (1 - share) * weights + share * whole / max(1, whole.sum())
        return np.asarray(mixed / mixed.sum())
