"""Deduplication and record linkage with boosted hash codes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blockboost.deduplicator import Deduplicator as Deduplicator, Pair as Pair, Pairs as Pairs
    from blockboost.errors import BlockBoostError as BlockBoostError
    from blockboost.indexing.index import Changes as Changes, Index as Index
    from blockboost.indexing.store import Outcome as Outcome
    from blockboost.model import Comparison as Comparison, Model as Model
    from blockboost.options import TrainingOptions as TrainingOptions
    from blockboost.records.batch import Records as Records
    from blockboost.resolver import Resolver as Resolver
    from blockboost.training.trainer import train as train
    from blockboost.unique_filter import UniqueFilter as UniqueFilter

# Imported on first use, so that reading the options does not load numba.
_NAMES = {
    "deduplicator": ("Deduplicator", "Pair", "Pairs"),
    "errors": ("BlockBoostError",),
    "indexing.index": ("Changes", "Index"),
    "indexing.store": ("Outcome",),
    "model": ("Comparison", "Model"),
    "options": ("TrainingOptions",),
    "records.batch": ("Records",),
    "resolver": ("Resolver",),
    "training.trainer": ("train",),
    "unique_filter": ("UniqueFilter",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'blockboost' has no attribute {name!r}")
    return getattr(import_module(f"blockboost.{_MODULES[name]}"), name)
