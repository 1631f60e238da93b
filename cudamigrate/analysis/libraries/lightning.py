"""Lightning's trainer moves a model and its batches, calls the model's hooks, and leaves it on the host."""

from __future__ import annotations

import ast
from dataclasses import replace

from cudamigrate.analysis.libraries.torch.frameworks import hand_over, placed_batch, with_switch
from cudamigrate.analysis.python.behaviour import Behaviour
from cudamigrate.analysis.python.model import NUMBER, UNKNOWN, Call, Class, Instance, Kind, Value
from cudamigrate.analysis.python.objects import ObjectBehaviour
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.handlers import (
    gives,
)
from cudamigrate.analysis.tensors.library import Functions, Library
from cudamigrate.analysis.tensors.values import PLACER, Module

TRAINER = Kind("Lightning's trainer")
_MODULES = "lightning* pytorch_lightning*"
_HOMES = """lightning lightning.pytorch lightning.pytorch.core lightning.pytorch.core.module pytorch_lightning
    pytorch_lightning.core pytorch_lightning.core.module pytorch_lightning.core.lightning"""
_RUNS = ("fit", "validate", "test", "predict")
_TRAINERS = ("lightning.Trainer", "lightning.pytorch.Trainer", "pytorch_lightning.Trainer")
_STEPS = ("training_step", "validation_step", "test_step", "predict_step")
_HOOKS = ("configure_optimizers", "on_train_epoch_end", "on_validation_epoch_end", "on_test_epoch_end")


class TrainerBehaviour(Behaviour[Engine, Kind]):
    def call_method(self, value: Kind, name: str, call: Call) -> None:
        call.result.add(UNKNOWN)
        model = call.argument(0, "model")
        if name in _RUNS and model is not None:
            hand_over(self.py, model, call, gives_back=True)
            model.watch(lambda module: self._run(module, call))

    def _run(self, module: Value, call: Call) -> None:
        engine = self.py
        if not isinstance(module, Module) or module.cls is None:
            return
        for name in filter(module.cls.find, (*_STEPS, *_HOOKS)):
            given = [placed_batch(engine, call.frame), engine.constant(NUMBER)] if name in _STEPS else []
            result = engine.cell(None, call.frame)
            engine.invoke_method(module, name, call.inner(given, result))
            if name == "training_step":
                engine.training.backwards.append((result, call))


class DerivedTrainer(Instance):
    __slots__ = ()


class DerivedTrainerBehaviour(ObjectBehaviour[Engine, DerivedTrainer]):
    """A project's subclass is taken to pass `accelerator` on."""

    def build(self, value: DerivedTrainer, cls: Class, call: Call) -> None:
        if isinstance(call.node, ast.Call):
            _SWITCH(self.py, replace(call, written=True, result=self.py.cell()), "")
        if cls.find("__init__"):
            super().build(value, cls, call)

    def inherited(self, value: DerivedTrainer, name: str, call: Call, after: Class | None) -> bool:
        if name == "__init__" and call.literal(-1, "accelerator") is not None:
            _SWITCH(self.py, call, name)
        elif name in _RUNS:
            self.py.invoke_method(TRAINER, name, call)
        else:
            return super().inherited(value, name, call, after)
        return True


_SWITCH = with_switch(gives(TRAINER), "accelerator", "cpu", opened="auto")

LIBRARY = Library(
    functions=[
        Functions(_MODULES, "Trainer", _SWITCH),
        Functions(_MODULES, "Fabric", with_switch(gives(PLACER), "accelerator", "cpu", opened="auto")),
    ],
    module_bases=tuple(f"{home}.LightningModule" for home in _HOMES.split()),
    knows_its_device=True,
    other_bases=dict.fromkeys(_TRAINERS, DerivedTrainer),
    behaviours={TRAINER: TrainerBehaviour, DerivedTrainer: DerivedTrainerBehaviour},
)
