"""The algorithms that fit weights, stumps, trees, index keys and δ."""
