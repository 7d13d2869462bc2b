"""Fits the temperature that makes a confidence of 80% right four times in five."""

import numpy as np

_TEMPERATURES = np.geomspace(0.25, 8, 101)
_PRIOR_STRENGTH = 10.0
"""Holds the temperature near 1 where dev has only a few dozen questions."""


def best_temperature(scores: np.ndarray, correct: np.ndarray) -> float:
    """By the likelihood of the right choices. Both arguments are `[questions, choices]`."""
    shifted = (scores - scores.max(1, keepdims=True)).astype(np.float64)

    def cost(temperature: float) -> float:
        weights = np.exp(shifted / temperature)
        right = (weights * correct).sum(1) / weights.sum(1)
        return _PRIOR_STRENGTH * np.log(temperature) ** 2 - np.log(right + 1e-12).sum()

    return float(min(_TEMPERATURES, key=cost))
