"""A cache of prepared data that cannot be stale.

An entry's key holds its inputs' contents, the source of all the code that made it, and the value
of every setting that this code has been seen to read.
"""

import ast
import contextlib
import dataclasses
import functools
import importlib.util
import os
import sys
import sysconfig
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import reader_core
from data_utils.cache import cache_dir, cache_key
from reader_core.runs.arrays import DamagedFile, load_arrays, save_arrays
from reader_core.text.tables import Arrays, strings

_LIBRARY_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]


def cached(
    kind: str,
    make: Callable[[Any], Arrays],
    code: Sequence[type],
    inputs: object,
    config: Any = None,
) -> Arrays:
    """`make(config)`. Its code is its own module, those of `code`, and all that they import."""
    modules = {make.__module__, *(base.__module__ for part in code for base in part.__mro__)}
    stem = cache_dir() / f"{kind}-{cache_key(_code_digest(frozenset(modules)), inputs)}"
    names_file = stem.with_suffix(".npz")

    def entry(names: set[str]) -> Path:
        values = [(name, _identify(getattr(config, name, None))) for name in sorted(names)]
        return Path(f"{stem}-{cache_key(values)}.npz")

    read: set[str] = set()
    with contextlib.suppress(DamagedFile):
        read = set(load_arrays(names_file)["names"])
        return load_arrays(entry(read))
    arrays = make(config and _watched(config, read))
    save_arrays(entry(read), arrays)
    save_arrays(names_file, {"names": strings(read)})
    return arrays


def _watched(config: Any, read: set[str]) -> Any:
    """A copy that adds the name of each setting to `read` as it is read."""
    names = {field.name for field in dataclasses.fields(config)}

    def get(self: Any, name: str) -> Any:
        read.update(names if name == "__dict__" else names & {name})
        return object.__getattribute__(self, name)

    copy: Any = object.__new__(type("Watched", (type(config),), {"__getattribute__": get}))
    object.__getattribute__(copy, "__dict__").update(vars(config))
    return copy


def _identify(value: object) -> object:
    """A setting that names a file changes with the file."""
    if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113  (it takes any text)
        status = Path(value).stat()
        return value, status.st_size, status.st_mtime_ns
    return value


@functools.cache
def _code_digest(modules: frozenset[str]) -> str:
    """Code whose running form cannot be read from a file gets a digest for this process alone."""
    ours = {"data_utils", "reader_core"}
    ours |= {name.partition(".")[0] for name in modules} - {"tensorflow", *sys.stdlib_module_names}
    sources: dict[str, bytes] = {}
    waiting = set(modules)
    while waiting:
        name = waiting.pop()
        path = _source_file(name, ours)
        if name == "__main__" or (path and path.stat().st_mtime > reader_core.IMPORT_TIME):
            return uuid.uuid4().hex
        if path:
            sources[name] = path.read_bytes()
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            waiting |= set(_imports(ast.parse(sources[name]), package, ours)) - sources.keys()
    return cache_key(sorted(sources.items()))


def _imports(node: ast.AST, package: str, ours: set[str]) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            inner = f"{module}.{alias.name}"
            yield inner if _source_file(inner, ours) else module
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, package, ours)


def _source_file(module: str, ours: set[str]) -> Path | None:
    """None for a library's module."""
    top, *rest = module.split(".")
    origin = _origin(top)
    if not origin or (top not in ours and origin.startswith(tuple(_LIBRARY_FOLDERS))):
        return None
    path = Path(origin).parent.joinpath(*rest)
    places = (path.with_suffix(".py"), path / "__init__.py") if rest else (Path(origin),)
    return next((place for place in places if place.suffix == ".py" and place.is_file()), None)


@functools.cache
def _origin(package: str) -> str:
    with contextlib.suppress(ValueError):  # A script or a notebook has no spec.
        if spec := importlib.util.find_spec(package):
            folders = spec.submodule_search_locations
            return f"{next(iter(folders))}/__init__.py" if folders else spec.origin or ""
    return ""
