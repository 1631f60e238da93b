"""Send the project's code through the instrumenter, however Python comes to load it."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType
from typing import Any

from .hooks import after_import, find_behind
from .instrument import Instrumenter


def instrument_imports(instrumenter: Instrumenter) -> None:
    """Cover `import`, `python -m`, pytest's test modules and the main module of a spawned process."""
    project = instrumenter.project
    plain_get_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not project.owns(loader.path):
            return plain_get_code(loader, name)
        return instrumenter.compile(loader.get_data(loader.path), loader.path)  # Past any cached bytecode.

    def cover_pytest(module: Any) -> None:
        rewrite_asserts = module.rewrite_asserts

        def rewrite(tree: ast.Module, source: bytes, path: str | None = None, *args: Any, **kwargs: Any) -> None:
            instrumenter.rewrite(tree, path or "<unknown>")
            rewrite_asserts(tree, source, path, *args, **kwargs)

        module.rewrite_asserts = rewrite

    def cover_runpy(module: Any) -> None:
        module.compile = lambda source, path, mode: instrumenter.compile(source, os.fspath(path))

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    after_import("_pytest.assertion.rewrite", cover_pytest)
    after_import("runpy", cover_runpy)


def run_script(instrumenter: Instrumenter, path: str, cells: list[tuple[int, str]]) -> None:
    """Do what `python PATH` does. PATH may be the notebook that has these cells."""
    path = os.path.abspath(path)
    namespace = vars(sys.modules["__main__"])
    namespace.update(__spec__=None, __package__=None, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    folder = os.path.dirname(os.path.realpath(path))
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, folder)
    if path.endswith(".ipynb"):
        from .notebook import run_notebook

        namespace.pop("__file__", None)
        os.chdir(folder)
        run_notebook(instrumenter, path, cells, namespace)
        return
    namespace["__file__"] = path
    with open(path, "rb") as file:
        code = instrumenter.compile(file.read(), path)
    exec(code, namespace)


def take_over_script(instrumenter: Instrumenter, cells: list[tuple[int, str]]) -> None:
    """Have `run_script` run the script on the command line.

    Python compiles a script without the import system. But first it asks `sys.path_hooks` whether the path is an
    archive, and if one says so it runs the `__main__` that this hook finds.
    """
    script = os.path.abspath(sys.argv[0])

    class Main:
        def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
            return ModuleSpec(name, self, origin=script) if name == "__main__" else None  # type: ignore[arg-type]

        def get_code(self, name: str) -> CodeType:
            return compile("__loader__.run()", "<cudamigrate>", "exec")

        def run(self) -> None:
            sys.path_importer_cache.pop(sys.path.pop(0), None)
            run_script(instrumenter, script, cells)

    def hook(path: str) -> Any:
        if os.path.abspath(path) != script:
            raise ImportError
        sys.path_hooks.remove(hook)
        return Main()

    sys.path_hooks.insert(0, hook)


def import_from_copy(relocate: Callable[[str], str]) -> None:
    """Import from the scratch copy what an editable install or `sys.path` would take from the user's own folder."""

    class Finder:
        def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
            sys.path[:] = [relocate(entry) if isinstance(entry, str) else entry for entry in sys.path]
            spec = find_behind(self, name, path and [relocate(entry) for entry in path], target)
            if spec is None or not spec.has_location or spec.origin is None or relocate(spec.origin) == spec.origin:
                return spec
            return importlib.util.spec_from_file_location(name, relocate(spec.origin))

    sys.meta_path.insert(0, Finder())
