"""A binary max-heap of indices whose priorities change. `order` holds the index at each place; `places` inverts it."""

import heapq

import numpy as np
from numba import njit


@njit(cache=True)
def assign_all(
    priorities: np.ndarray, order: np.ndarray, places: np.ndarray, size: int, indices: np.ndarray, values: np.ndarray
) -> None:
    for entry in range(len(indices)):
        index, value = indices[entry], values[entry]
        priorities[index], place = value, places[index]
        while True:
            other = (place - 1) // 2
            if place == 0 or priorities[order[other]] >= value:
                other = 2 * place + 1
                if other + 1 < size and priorities[order[other + 1]] > priorities[order[other]]:
                    other += 1
                if other >= size or priorities[order[other]] <= value:
                    break
            order[place] = order[other]
            places[order[place]] = place
            order[other], places[index], place = index, other, other


def highest(priorities: np.ndarray, order: np.ndarray, size: int, count: int) -> np.ndarray:
    frontier, found = [(0.0, 0)], np.empty(count, np.int64)
    for entry in range(count):
        _, place = heapq.heappop(frontier)
        found[entry] = order[place]
        for child in range(2 * place + 1, min(2 * place + 3, size)):
            heapq.heappush(frontier, (-priorities[order[child]], child))
    return found
