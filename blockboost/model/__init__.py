"""A model at work: distances, probabilities and plans for the index."""

from blockboost.model.model import Comparison, Model

__all__ = ["Comparison", "Model"]
