"""Lists the entries of an array that differ from a reference."""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from harness.kernels.simd import WORD, count_bits, differences

FEWEST_FOR_A_REFERENCE = 4  # three samples to find the background, and one to try it on


@njit(cache=True)
def mark_differences(sample: np.ndarray, reference: np.ndarray, masks: np.ndarray) -> int:
    """Sets one bit of `masks` for each differing entry, and counts them."""
    whole_words = sample.size // WORD
    count = 0
    for word in range(whole_words):
        masks[word] = differences(sample, word * WORD, reference, word * WORD)
        count += count_bits(masks[word])
    tail = 0
    for position in range(whole_words * WORD, sample.size):
        tail |= np.int64(sample[position] != reference[position]) << (position % WORD)
    masks[whole_words] = tail
    return count + count_bits(tail)


@njit(cache=True)
def list_differences(
    sample: np.ndarray,
    reference: np.ndarray,
    scale: float,
    row_length: int,
    group: int,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
) -> None:
    """For each differing entry, in order: offset = its position * row_length, value = its difference * scale.

    `starts[i]` is where the list reaches position `i * group`, so any run of groups is one slice of the list.
    """
    masks = np.empty(sample.size // WORD + 1, np.int64)
    before = np.empty(masks.size, np.int64)
    mark_differences(sample, reference, masks)
    count = np.uint64(0)  # unsigned indices spare numba its check for negative ones
    for word in range(masks.size):
        before[word] = count
        mask = masks[word]
        while mask:
            position = np.uint64(word * WORD + trailing_zeros(mask))
            offsets[count] = np.int64(position) * row_length
            values[count] = (np.float32(sample[position]) - np.float32(reference[position])) * np.float32(scale)
            count += np.uint64(1)
            mask &= mask - 1
    for index in range(starts.size):
        boundary = min(index * group, sample.size)
        word_index = np.uint64(boundary >> 6)
        starts[index] = before[word_index] + count_bits(masks[word_index] & ((1 << (boundary & 63)) - 1))


@njit(cache=True)
def choose_reference(batch: np.ndarray) -> np.ndarray:
    """The background of a batch [B, size], or zeros if those leave fewer differences."""
    zeros = np.zeros(batch.shape[1], batch.dtype)
    if len(batch) < FEWEST_FOR_A_REFERENCE:
        return zeros
    background = np.empty_like(zeros)
    first, second, third, probe = batch[0], batch[1], batch[2], batch[3]
    for i in range(background.size):
        background[i] = max(min(first[i], second[i]), min(max(first[i], second[i]), third[i]))  # their median
    masks = np.empty(zeros.size // WORD + 1, np.int64)
    is_better = mark_differences(probe, background, masks) < mark_differences(probe, zeros, masks)
    return background if is_better else zeros


@njit(cache=True)
def empty_lists(count: int, size: int, group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for `count` results of `list_differences`: offsets, values and starts."""
    groups = (size + group - 1) // group
    return (
        np.empty((count, size), np.int32),
        np.empty((count, size), np.float32),
        np.empty((count, groups + 1), np.int32),
    )
