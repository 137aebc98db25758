"""The output folder. A report replaces the last report there, and never touches any other file."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.errors import UserError
from harness.record.files import write_atomically, write_json

_MANIFEST = ".report.json"  # file name to the hashes of what a report wrote there


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not (nearest := next(place for place in (path, *path.absolute().parents) if place.exists())).is_dir():
            raise UserError(f"{nearest} is a file, and the report needs a folder there. Choose another --out.")
        try:
            written = json.loads((path / _MANIFEST).read_text())
            self._written: dict[str, list[str]] = {name: list(hashes) for name, hashes in written.items()}
        except FileNotFoundError:
            self._written = {}
        except (ValueError, AttributeError, TypeError):
            raise UserError(f"{path / _MANIFEST} is damaged. Delete the old report, or choose another --out.") from None

    def check_free(self, names: Iterable[str]) -> None:
        for name in names:
            if (self.path / name).exists() and not self._is_ours(name):
                reason = "was edited after the last report wrote it" if name in self._written else "is not a report's"
                raise UserError(f"{self.path / name} {reason}, and would be lost. Move it, or choose another --out.")

    def replace(self, files: dict[str, bytes]) -> None:
        self.check_free(files)
        hashes = {name: [_hash(content)] for name, content in files.items()}
        self.path.mkdir(parents=True, exist_ok=True)
        # Both old and new content are on record meanwhile, so that an interrupted report can be run again.
        both = {name: self._written.get(name, []) + hashes.get(name, []) for name in self._written | hashes}
        write_json(self.path / _MANIFEST, both, durable=False)
        for name in sorted(self._written.keys() - files.keys()):
            if self._is_ours(name):
                (self.path / name).unlink()
                with suppress(OSError):  # it still holds something
                    (self.path / name).parent.rmdir()
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name, content, durable=False)
        write_json(self.path / _MANIFEST, hashes, durable=False)
        self._written = hashes

    def _is_ours(self, name: str) -> bool:
        file = self.path / name
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        return inside and file.is_file() and _hash(file.read_bytes()) in self._written.get(name, [])


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
