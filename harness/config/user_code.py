"""Finds the code behind a user's own parts, so that an edit to it makes a new run."""

import ast
import functools
import hashlib
import importlib
import sys
import sysconfig
from pathlib import Path
from typing import Any

from harness.errors import UserError
from harness.record.folder import RunRecord
from harness.settings import PARTS


def add_import_paths(directories: list[str]) -> None:
    sys.path.extend(directory for directory in directories if directory not in sys.path)


def _import(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise UserError(f"Cannot import {name}: {type(error).__name__}: {error}") from error


def load_class(target: str) -> Any:
    module, _, name = target.rpartition(".")
    if not module or not hasattr(_import(module), name):
        raise UserError(f"_target_: {target} does not name a class; write it as module.Class.")
    return getattr(_import(module), name)


def user_modules(config: dict[str, Any]) -> tuple[str, ...]:
    modules = [config[part]["_target_"].rpartition(".")[0] for part in PARTS]
    modules.append(config["game"]["id"].rpartition(":")[0])  # Gymnasium's module:Task-v0
    return tuple(sorted({name for name in modules if name and name.partition(".")[0] != "harness"}))


def _imported_names(name: str, path: Path) -> list[str]:
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    names = [package]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [parent, node.module]))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names


def _own_file(name: str, packages: set[str]) -> Path | None:
    """The module's source if it is the user's: in one of `packages`, or outside Python and its installed libraries."""
    libraries = [Path(sysconfig.get_path(key)) for key in ("stdlib", "purelib", "platlib")]
    top, relative = name.partition(".")[0], Path(*name.split("."))
    if not name or top == "harness":
        return None
    loaded = getattr(sys.modules.get(name), "__file__", None)
    searched = [Path(root) / tail for root in sys.path for tail in (f"{relative}.py", relative / "__init__.py")]
    path = Path(loaded) if loaded else next((path for path in searched if path.is_file()), None)
    if path is None or path.suffix != ".py":
        return None
    is_library = "site-packages" in path.parts or any(path.is_relative_to(library) for library in libraries)
    return path if top in packages or not is_library else None


@functools.cache
def source_hashes(modules: tuple[str, ...]) -> dict[str, str]:
    """The hash of each module, and of all the user's other modules that it imports, directly or not.

    Cached from the moment of import: a forked worker runs that code, whatever is on disk by then.
    """
    for name in modules:
        _import(name)
    hashes: dict[str, str] = {}
    waiting, packages = list(modules), {name.partition(".")[0] for name in modules}
    while waiting:
        name = waiting.pop()
        if name not in hashes and (path := _own_file(name, packages)):
            hashes[name] = hashlib.sha256(path.read_bytes()).hexdigest()
            waiting += _imported_names(name, path)
    return dict(sorted(hashes.items()))


def edited_modules(record: RunRecord) -> list[str]:
    add_import_paths(record.config_dirs)
    now = source_hashes(user_modules(record.config))
    return sorted(name for name in now | record.user_sources if now.get(name) != record.user_sources.get(name))


def load_unchanged(record: RunRecord) -> None:
    if edited := edited_modules(record):
        raise UserError(f"{', '.join(edited)} changed after this run was set up. Restore it, or launch a new run.")
