"""Pyro. A guide's draws are replayed in its model, so all of a program's sites and parameters share the device."""

from __future__ import annotations

from dataclasses import dataclass

from cudamigrate.analysis.libraries.torch import distributions
from cudamigrate.analysis.python.behaviour import Behaviour
from cudamigrate.analysis.python.model import NUMBER, TEXT, UNKNOWN, Call, Cell, Function, Value
from cudamigrate.analysis.python.values import Partial
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond
from cudamigrate.analysis.tensors.library import Functions, Library
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import TENSOR, Module

_CHOOSE_THE_DEVICE = ("torch.set_default_device", "torch.set_default_tensor_type")
_RUN_THE_MODEL = ("step", "evaluate_loss", "run", "__call__", "forward", "get_samples")


def _place(engine: Engine, call: Call, given: list[Cell]) -> None:
    """The result is on the device, and what it is made from must be."""

    def settled() -> None:
        chooses = any(name in engine.code.calls for name in _CHOOSE_THE_DEVICE)
        anchor = [engine.weight(call.frame)] if call.frame.live and not chooses else []
        engine.meet(call.node, call.frame, [*anchor, *given], Bond.STRICT, call.result)
        if anchor:
            engine.training.sites.append(call)

    call.result.add(TENSOR)
    call.result.marks |= Mark.DERIVED | Mark.OTHER_DTYPE
    engine.when_settled(settled)


def _sample(engine: Engine, call: Call, name: str) -> None:
    given = (call.argument(1, "fn"), call.keywords.get("obs"), call.keywords.get("obs_mask"))
    _place(engine, call, [cell for cell in given if cell])
    engine.tensors.draws.append((call.result, call))


def _parameter(engine: Engine, call: Call, name: str) -> None:
    """It is given its first value, or a function that makes that."""
    start, made = call.argument(1, "init_tensor", "log_factor", "value"), engine.cell(None, call.frame)
    if start is not None:
        start.watch(lambda v: engine.invoke(v, call.inner([], made)) if isinstance(v, Function | Partial) else None)
    _place(engine, call, [start, made] if start else [])


def _results(engine: Engine, call: Call, name: str) -> None:
    """A table of tensors by the names of their sites."""
    is_placed = call.frame.live
    box = engine.box("dict", call.result, extra=engine.weight(call.frame) if is_placed else engine.unknown)
    box.keys = engine.constant(TEXT)


@dataclass(eq=False, slots=True)
class Inference(Value):
    """An object that passes its arguments on to a model and a guide."""

    programs: tuple[Cell, ...]


def _inference(engine: Engine, call: Call, name: str) -> None:
    programs = (call.argument(0, "model", "kernel"), call.argument(1 if name == "SVI" else -1, "guide"))
    call.result.add(Inference(tuple(cell for cell in programs if cell)))


class InferenceBehaviour(Behaviour[Engine, Inference]):
    def call(self, value: Inference, call: Call) -> None:
        self.call_method(value, "__call__", call)

    def call_method(self, value: Inference, name: str, call: Call) -> None:
        for program in value.programs if name in _RUN_THE_MODEL and (call.args or name != "get_samples") else ():
            inner = call.inner(call.args, self.py.cell(None, call.frame))
            inner.keywords, inner.stars, inner.double_stars = call.keywords, call.stars, call.double_stars
            self.py.call(program, inner)
        if name == "step":
            self.py.training.inference_steps.append(call)
        if name in ("step", "evaluate_loss"):
            call.result.add(NUMBER)
        elif name in ("__call__", "forward", "get_samples", "median", "quantiles"):
            _results(self.py, call, name)
        else:
            call.result.add(UNKNOWN)


def _register(engine: Engine, call: Call, name: str) -> None:
    """`pyro.module(name, network)` gives the network back."""
    if network := call.argument(1, "nn_module"):
        network.watch(lambda value: call.result.add(value) if isinstance(value, Module) else None)


LIBRARY = Library(
    functions=[
        Functions("pyro.distributions", "[A-Z]*", distributions.construct),
        Functions("pyro", "sample", _sample),
        Functions("pyro", "param factor deterministic", _parameter),
        Functions("pyro", "get_param_store", _results),
        Functions("pyro", "module", _register),
        Functions("pyro.infer*", "SVI MCMC NUTS HMC Predictive", _inference),
        Functions("pyro.infer.autoguide* pyro.contrib.autoguide", "Auto*", _inference),
    ],
    module_bases=("pyro.nn.",),
    behaviours={Inference: InferenceBehaviour},
)
