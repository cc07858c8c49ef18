"""The learnt planner: substrings that matches share and strangers do not.

A pair shares a substring of min-hash symbols with the product of its Jaccard similarities in their views.
As in boosting, each substring is chosen to cover the matches that those before it miss, against the entries
that it makes a probe visit.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from blockboost.hashing.features import FeatureHasher
from blockboost.kernels.compiling import kernel
from blockboost.kernels.simd import SYMBOLS, get, mix, put
from blockboost.model_file.parts import Block, Plan, Substring, Symbol, View, Vocabulary
from blockboost.records.batch import Records

_MAX_SYMBOLS = 8
_DRAWN = 3 * _MAX_SYMBOLS  # unused symbols kept at hand for each view
_BEAM = 6
_MAX_VIEWS = 48

Recipe = tuple[int, ...]  # the views of a substring's symbols, sorted


@kernel
def _collisions(symbols: np.ndarray, keys: np.ndarray, counts: np.ndarray) -> int:
    """The pairs of records that agree in all rows of symbols[symbol, record]. The rest is scratch."""
    records, pairs = symbols.shape[1], 0
    for place in range(len(keys)):
        put(keys, place, 0)
    for record in range(records):
        key, whole = 0, True
        for row in range(len(symbols)):
            symbol = get(symbols, row * records + record)
            key, whole = mix(key, symbol), whole & (symbol != 0)
        if whole:
            place = key >> 8 & len(keys) - 1
            while get(keys, place) not in (0, key):
                place = place + 1 & len(keys) - 1
            seen = get(counts, place) if get(keys, place) else 0
            put(keys, place, key)
            put(counts, place, seen + 1)
            pairs += seen
    return pairs


class Planner:
    """`strangers` are records of which few are duplicates of each other."""

    def __init__(self, vocabulary: Vocabulary, views: Sequence[View], strangers: Records) -> None:
        self._views = [view for view in views if view.tokeniser not in ("vector", "sif")][-_MAX_VIEWS * 4 :]
        blocks = [Block(view=view, seed=seed, features="minhash") for view in self._views for seed in (0, 1)]
        self._hasher = FeatureHasher(vocabulary, blocks)
        self._vocabulary, self._strangers = vocabulary, strangers
        first = FeatureHasher(vocabulary, blocks[::2]).run(strangers).symbols
        self._drawn = {
            (view, 0): first[:, view * SYMBOLS : (view + 1) * SYMBOLS].T.copy()
            for view in range(len(self._views))
        }
        self._pairs = max(1, len(strangers) * (len(strangers) - 1) // 2)
        self._scratch = np.empty((2, 2 << len(strangers).bit_length()), np.int64)
        self._collision_rate = cache(self._count_collision_rate)

    def _symbols_of(self, records: Records) -> np.ndarray:
        return self._hasher.run(records).symbols.reshape(len(records), len(self._views), 2 * SYMBOLS)

    def similarities(self, left: Records, right: Records) -> np.ndarray:
        """[view, pair]: the share of symbols that agree."""
        ours, theirs = self._symbols_of(left), self._symbols_of(right)
        return np.ascontiguousarray(((ours == theirs) & (ours != 0)).mean(axis=2, dtype=np.float32).T)

    def _count(self, recipe: Recipe, numbers: list[int]) -> int:
        """The pairs of strangers that share these symbols of these views."""
        rows = []
        for view, number in zip(recipe, numbers, strict=True):
            seed, lane = divmod(number, SYMBOLS)
            if (view, seed) not in self._drawn:
                block = Block(view=self._views[view], seed=seed, features="minhash")
                self._drawn[view, seed] = (
                    FeatureHasher(self._vocabulary, [block]).run(self._strangers).symbols.T.copy()
                )
            rows.append(self._drawn[view, seed][lane])
        return int(_collisions(np.stack(rows), *self._scratch))

    def _count_collision_rate(self, recipe: Recipe) -> float:
        numbers = [place - recipe.index(view) for place, view in enumerate(recipe)]
        counted = (
            sum(self._count(recipe, [number + shift for number in numbers]) for shift in (0, _MAX_SYMBOLS))
            / 2
        )
        # Below a few collisions the sample is blind, and fields are taken to be nearly independent.
        parts = [(view,) * count for view, count in Counter(recipe).items()]
        if len(recipe) == 1:
            guess = 0.1 / self._pairs
        elif len(parts) == 1:
            guess = self._collision_rate(recipe[1:]) / 4
        else:
            guess = 3 * float(np.prod([self._collision_rate(part) for part in parts]))
        return float((counted + min(1, guess * self._pairs)) / self._pairs)

    def plan(
        self,
        similarities: np.ndarray,
        importance: np.ndarray,
        size: int,
        visits: float,
        most: int,
        enough: float,
    ) -> Plan:
        """At most `most` substrings for an index of `size` records, in which a probe visits about `visits`.

        It stops once the share of the matches left uncovered is down to `enough`.
        """
        uncovered, spent = (importance / importance.sum()).astype(np.float32), 0.0
        unused = [list(range(_DRAWN)) for _ in self._views]
        substrings: list[Substring] = []
        while len(substrings) < most and uncovered.sum() > enough and self._views:
            allowance = max(visits - spent, visits / 8) / (most - len(substrings))
            recipe = self._best_recipe(similarities, uncovered, size / allowance)
            if not recipe:
                break
            uncovered = uncovered * (1 - similarities[list(recipe)].prod(axis=0))
            numbers, collisions = self._fresh_symbols(recipe, unused)
            spent += size * collisions / self._pairs
            symbols = [
                Symbol(view=self._views[view], number=number)
                for view, number in zip(recipe, numbers, strict=True)
            ]
            substrings.append(Substring(symbols=tuple(symbols)))
        if not substrings:
            return Plan()
        return Plan(planner="learnt", substrings=tuple(substrings), cap=max(64, int(visits)))

    def _fresh_symbols(self, recipe: Recipe, unused: list[list[int]]) -> tuple[list[int], int]:
        """Symbols that no other substring has, and their collisions.

        Under some seeds a token that most records have is the minimum, so a few sets are tried.
        """
        tries = []
        for attempt in range(3):
            numbers = [
                0
                if self._views[view].tokeniser == "value"
                else unused[view][attempt * recipe.count(view) + place - recipe.index(view)]
                for place, view in enumerate(recipe)
            ]
            tries.append((self._count(recipe, numbers), attempt, numbers))
        worth_changing = 2 * min(tries)[0] + 4
        collisions, _, numbers = next(one for one in tries if one[0] <= worth_changing)
        for view, number in zip(recipe, numbers, strict=True):
            if self._views[view].tokeniser != "value":
                unused[view].remove(number)
                unused[view].append(max(number, *unused[view]) + 1)
        return numbers, collisions

    def _says_the_same(self, one: int, other: int) -> bool:
        """Two ways of cutting up one field agree together, and its whole value leaves nothing to add."""
        ours, theirs = self._views[one], self._views[other]
        same_fields = (ours.first, ours.last) == (theirs.first, theirs.last)
        return same_fields and (one != other or ours.tokeniser == "value")

    def _best_recipe(self, similarities: np.ndarray, uncovered: np.ndarray, cost_per_rate: float) -> Recipe:
        """Beam search for the most cover per cost, where a table costs 1 and its visits add to that."""
        best: tuple[float, Recipe] = (1e-7, ())
        beam: list[tuple[Recipe, np.ndarray]] = [((), uncovered)]
        for _ in range(_MAX_SYMBOLS):
            scored = {}
            for recipe, covered in beam:
                gains = similarities @ covered
                for view in np.argsort(-gains, stable=True)[:_MAX_VIEWS].tolist():
                    longer = tuple(sorted((*recipe, view)))
                    if gains[view] <= best[0]:
                        break
                    if longer in scored or any(self._says_the_same(view, other) for other in recipe):
                        continue
                    cost = cost_per_rate * self._collision_rate(longer)
                    best = max(best, (gains[view] / (1 + cost / 2 + cost**2 / 32), longer))
                    # A prefix is promising if it keeps much cover for each power of ten that it removes.
                    scored[longer] = (gains[view] / (1 + cost) ** 0.25, cost, covered, view)
            promising = sorted(
                (recipe for recipe in scored if scored[recipe][1] > 0.1),
                key=lambda recipe: -scored[recipe][0],
            )
            beam = [
                (recipe, scored[recipe][2] * similarities[scored[recipe][3]]) for recipe in promising[:_BEAM]
            ]
        return best[1]
