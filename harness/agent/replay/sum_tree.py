"""A binary tree of sums in one array: node i has children 2i and 2i + 1, and the second half holds the leaves."""

import numpy as np
from numba import njit


def empty(capacity: int) -> np.ndarray:
    return np.zeros(2 << (capacity - 1).bit_length())


@njit(cache=True)
def assign(tree: np.ndarray, index: int, mass: float) -> None:
    node = tree.size // 2 + index
    tree[node] = mass
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]  # summed afresh, so rounding never builds up


@njit(cache=True)
def assign_all(tree: np.ndarray, indices: np.ndarray, masses: np.ndarray) -> None:
    for entry in range(len(indices)):
        assign(tree, indices[entry], masses[entry])


@njit(cache=True)
def find(tree: np.ndarray, fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leaves at these fractions of the total mass, and their masses. Never an empty leaf."""
    leaves = tree.size // 2
    indices, masses = np.empty(len(fractions), np.int64), np.empty(len(fractions))
    for entry in range(len(fractions)):
        node, remaining = 1, fractions[entry] * tree[1]
        while node < leaves:
            node *= 2
            if remaining >= tree[node] and tree[node + 1] > 0:
                remaining -= tree[node]
                node += 1
        indices[entry], masses[entry] = node - leaves, tree[node]
    return indices, masses
