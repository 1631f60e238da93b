"""Load the probe under a name of its own, so that nothing else of cudamigrate's environment becomes importable."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_cudamigrate_probe"


def _run_hidden_sitecustomize() -> None:
    elsewhere = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _start_probe() -> None:
    spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [os.path.dirname(_HERE)]
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(_PACKAGE + ".boot").start()


if __name__ == "sitecustomize":
    try:
        _run_hidden_sitecustomize()
    finally:
        if sys.version_info[:2] >= (3, 9) and _PACKAGE not in sys.modules:
            _start_probe()
