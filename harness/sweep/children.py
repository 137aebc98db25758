"""Work in forked processes.

A fork starts at once and runs the code that the launcher loaded, however the files change over the days of a sweep.
It is safe because the launcher itself never starts CUDA, a kernel or a thread.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

FORK = multiprocessing.get_context("fork")
Value = TypeVar("Value")


def in_child(function: Callable[..., Value], *arguments: Any) -> Value:
    with ProcessPoolExecutor(1, mp_context=FORK) as executor:
        return executor.submit(function, *arguments).result()
