from typing import Any, ClassVar


class Stateful:
    """Names in `saved` the attributes that change during training: numbers, lists of them, or NumPy arrays."""

    saved: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            setattr(self, name, state[name])
