"""Deduplication and record linkage with boosted hash codes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blockboost.deduplicator import Deduplicator, Pair, Pairs
    from blockboost.errors import BlockBoostError
    from blockboost.indexing.index import Changes, Index, Outcome
    from blockboost.model import Comparison, Model
    from blockboost.options import TrainingOptions
    from blockboost.records import Records
    from blockboost.resolver import Resolver
    from blockboost.training.trainer import train
    from blockboost.unique.filter import UniqueFilter

# Imported on first use, so that reading the options does not load numba.
_MODULES = {
    "BlockBoostError": "errors",
    "Changes": "indexing.index",
    "Comparison": "model",
    "Deduplicator": "deduplicator",
    "Index": "indexing.index",
    "Model": "model",
    "Outcome": "indexing.index",
    "Pair": "deduplicator",
    "Pairs": "deduplicator",
    "Records": "records",
    "Resolver": "resolver",
    "TrainingOptions": "options",
    "UniqueFilter": "unique.filter",
    "train": "training.trainer",
}
__all__ = [
    "BlockBoostError",
    "Changes",
    "Comparison",
    "Deduplicator",
    "Index",
    "Model",
    "Outcome",
    "Pair",
    "Pairs",
    "Records",
    "Resolver",
    "TrainingOptions",
    "UniqueFilter",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'blockboost' has no attribute {name!r}")
    return getattr(import_module(f"blockboost.{_MODULES[name]}"), name)
