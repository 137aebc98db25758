"""CPU kernels that skip zeros. They know linear algebra and nothing of reinforcement learning.

Most activations behind a ReLU are zero, and most pixels of a screen are the same across a batch. Multiplying only
what is left gives the dense result, to rounding, for a fraction of the arithmetic. Every sum has a fixed order,
and threads share out whole outputs, so results do not depend on the number of threads.
"""

import fcntl
import hashlib
from contextlib import ExitStack, suppress
from pathlib import Path

import numba
from numba.core import event

# Numba does not notice when a cached kernel's callee changes in another file, so key the cache by all of them.
_FOLDER = Path(__file__).parent
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_FOLDER.glob("*.py")))).hexdigest()
_CACHE = Path(numba.config.CACHE_DIR or _FOLDER / "__pycache__") / f"numba-{_SOURCES[:12]}"
numba.config.CACHE_DIR = str(_CACHE)


class _OneCompilerAtATime(event.Listener):
    """Workers start together, and two that write numba's cache at once can leave its index naming the wrong code."""

    depth = 0

    def on_start(self, _: event.Event) -> None:
        self.depth += 1
        if self.depth == 1:
            self.held = ExitStack()
            with suppress(OSError):  # a read-only install: numba then finds a cache folder of its own
                _CACHE.mkdir(parents=True, exist_ok=True)
                fcntl.flock(self.held.enter_context((_CACHE / "lock").open("a")), fcntl.LOCK_EX)

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.held.close()


event.register("numba:compiler_lock", _OneCompilerAtATime())
