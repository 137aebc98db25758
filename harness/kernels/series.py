"""Functions summed from their power series in float64, since a library's own differ from one processor to the next."""

import math

import numpy as np
from numba import njit

# Coefficients of the powers of x squared, the highest first. Both series are good to 1e-9.
_COSINE = np.array([(-1) ** n / math.factorial(2 * n) for n in range(11)][::-1])
_NORMAL = np.array([(-0.5) ** n / math.factorial(n) / (2 * n + 1) / math.sqrt(math.tau) for n in range(64)][::-1])
_FURTHEST = 5.5  # deviations, beyond which lies 2e-8 of the mass


@njit(cache=True, inline="always")
def _even_series(coefficients: np.ndarray, x: float) -> float:
    total = 0.0
    for index in range(len(coefficients)):
        total = total * (x * x) + coefficients[index]
    return total


@njit(cache=True)
def cosine(out: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(values)):
        angle = np.float64(values[index])
        out[index] = _even_series(_COSINE, angle - math.tau * np.rint(angle * (1 / math.tau)))


@njit(cache=True)
def normal_cdf(out: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(values)):
        x = np.float64(values[index])
        out[index] = x > 0 if abs(x) > _FURTHEST else 0.5 + x * _even_series(_NORMAL, x)
