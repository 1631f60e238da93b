"""The parts of a Gaussian process are modules."""

from __future__ import annotations

from cudamigrate.analysis.python.model import Call
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.handlers import makes_model
from cudamigrate.analysis.tensors.library import Functions, Library
from cudamigrate.analysis.tensors.values import UNKNOWN_LAYER, Module, modules_in

_PARTS = "gpytorch.kernels* gpytorch.likelihoods* gpytorch.means*"


def _objective(engine: Engine, call: Call, name: str) -> None:
    """It has only the weights of its model and its likelihood, so it needs no move where those get one."""

    def build() -> None:
        model = call.argument(1, "model")
        if model is not None and modules_in(model):
            call.result.add(Module(None, UNKNOWN_LAYER, None, call.frame))
        else:
            makes_model(engine, call, name)

    engine.when_settled(build)


LIBRARY = Library(functions=[Functions(_PARTS, "*", makes_model), Functions("gpytorch.mlls*", "*", _objective)])
