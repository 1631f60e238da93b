"""What the language's operations do to modules, and to what `torch.load` gives."""

from __future__ import annotations

import ast
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from cudamigrate.analysis.libraries.torch import layers, module_calls, tensor_calls
from cudamigrate.analysis.python.behaviour import Arithmetic, Inert, Item
from cudamigrate.analysis.python.model import (
    NUMBER,
    UNKNOWN,
    Call,
    Cell,
    Class,
    Field,
    Frame,
    Function,
    Stage,
    Store,
    Value,
)
from cudamigrate.analysis.python.objects import ObjectBehaviour
from cudamigrate.analysis.tensors.catalog import extends_a_model
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond, ModuleUse
from cudamigrate.analysis.tensors.handlers import adopt
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import BATCH, PARAMETER, UNKNOWN_LAYER, Checkpoint, Module, may_be_tensor

_WEIGHT_PREFIXES = ("weight", "bias", "running_", "in_proj_")


class ModuleBehaviour(ObjectBehaviour[Engine, Module]):
    plain_bases = (*ObjectBehaviour.plain_bases, "torch.nn.Module")

    def __init__(self, py: Engine) -> None:
        super().__init__(py)
        self._base_layers: dict[Class, Module] = {}
        """The layer of a library that each class extends."""

    def build(self, value: Module, cls: Class, call: Call) -> None:
        value.on_host = (call.stage or call.frame.stage) is Stage.HOST
        self.py.modules.built.append(value)
        call.stage = Stage.HOST if value.on_host else Stage.BUILD
        self.call_method(value, "__init__", call)

    def new_field(self, cls: Class, name: str) -> Field:
        early, gate, late = self.py.cell(), self.py.cell(), self.py.cell()
        early.copy_to(gate)
        gate.copy_to(late)

        def register(value: Value) -> None:
            gate.marks |= Mark.ON_DEVICE | Mark.WEIGHT if value is PARAMETER else 0

        early.watch(register)
        return Field(cls, name, early, gate, late)

    def used(self, value: Module, method: str, call: Call) -> None:
        self.py.modules.uses.append(ModuleUse(value, method, call))

    def call_method(self, value: Module, name: str, call: Call, after: Class | None = None) -> None:
        if name != "__init__":
            self.used(value, name, call)
        if value.on_host and call.stage is None and call.first_time((value, Stage.HOST)):
            call = replace(call, stage=Stage.HOST, done=set())
        if value.cls is None:
            self._call_on_layer(value, name, call)
        else:
            runs = name == "__call__" and not value.cls.find(name, after)
            super().call_method(value, "forward" if runs else name, call, after)
            if runs and extends_a_model(value.cls):
                self._give_base_its_keywords(value.cls, call)

    def _give_base_its_keywords(self, cls: Class, call: Call) -> None:
        """What the project's `forward` does not take is for the library's own `__call__`."""
        forward = cls.find("forward")
        signatures = [each.node.args for each in (forward.values if forward else ()) if isinstance(each, Function)]
        taken = {each.arg for signature in signatures for each in (*signature.args, *signature.kwonlyargs)}
        others = [cell for name, cell in call.keywords.items() if name not in taken]
        if others and not any(signature.kwarg for signature in signatures):
            base = Module(None, UNKNOWN_LAYER, None, call.frame)
            module_calls.run_layer(self.py, base, call.inner(others, self.py.cell(None, call.frame)))

    def _call_on_layer(self, layer: Module, name: str, call: Call) -> None:
        engine = self.py
        if name in ("__call__", "forward"):
            module_calls.run_layer(engine, layer, call)
        elif name == "reset_parameters":
            engine.tensors.fills.append((engine.weight(None), call))
        elif name == "generate_square_subsequent_mask":
            tensor_calls.factory(engine, call, name)
        elif module_calls.inherited(engine, layer, name, call):
            pass
        elif layer.members is not None:
            engine.call(layer.members, call)
        elif layer.kind == UNKNOWN_LAYER:
            module_calls.run_layer(engine, layer, call)
        elif (
            name not in engine.defined_names
        ):  # A method of the project's is meant for another member of its container.
            call.result.add(UNKNOWN)

    def inherited(self, value: Module, name: str, call: Call, after: Class | None) -> bool:
        assert value.cls is not None
        if name == "forward":
            self._run_base_layer(value, value.cls, call)
            return True
        if module_calls.inherited(self.py, value, name, call):
            return True
        if after is None and not name.startswith("__"):
            self.py.when_settled(partial(self._note_unknown_child, self.field_of(value.cls, name), call))
        for argument in self.py.arguments(call) if name == "__init__" and extends_a_model(value.cls) else ():
            adopt(self.py, value, argument, None, call.node, call.frame)
        return super().inherited(value, name, call, after)

    def _note_unknown_child(self, found: Field, call: Call) -> None:
        """An unknown attribute that is called on tensors is most likely a layer, and moves with its parent."""
        if UNKNOWN in found.late.values and any(map(may_be_tensor, (*call.args, *call.keywords.values()))):
            built = (store.value for store in found.stores if store.frame.stage is Stage.BUILD)
            self.py.used_as_modules += [(cell, False) for cell in built]

    def _run_base_layer(self, module: Module, cls: Class, call: Call) -> None:
        kinds = (name.rpartition(".")[2] for name in cls.lineage()[1] if name.startswith(self.py.outside.layer_bases))
        kind = next((kind for kind in kinds if kind != "Module"), None)
        if kind is None:
            call.result.add(UNKNOWN)
            return
        if cls not in self._base_layers:
            members = module_calls.members_of(self.py, module)
            self._base_layers[cls] = Module(None, kind, None, None, members, weighted=layers.has_weights(kind))
        module_calls.run_layer(self.py, self._base_layers[cls], call)

    def read(self, value: Module, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        if value.node is not None:
            self.py.modules.reads.setdefault(value, []).append(into)
        self.read_field(value, name, into, frame)

    def sees_late(self, value: Module, frame: Frame) -> bool:
        return frame.stage is Stage.MAIN and not value.on_host

    def read_field(self, value: Module, name: str, into: Cell, frame: Frame) -> None:
        if value.cls is None or (name.startswith(_WEIGHT_PREFIXES) and _extends_layer(value.cls)):
            _read_layer(self.py, value, name, into, frame)
        else:
            super().read_field(value, name, into, frame)

    def read_unassigned(self, value: Module, found: Field, into: Cell) -> None:
        if found.name == "training":
            into.add(NUMBER)
        elif found.name == "module":  # `DataParallel` stands for the module that it wraps.
            into.add(value)
        else:
            super().read_unassigned(value, found, into)

    def write(self, value: Module, owner: Cell, name: str, store: Store) -> None:
        engine, frame = self.py, store.frame
        adopt(engine, value, store.value, name, store.node, frame)
        if name == "training" and frame.stage is Stage.MAIN:
            self._set_mode(value, store)
        if value.cls is not None:
            super().write(value, owner, name, store)
        elif value.members is not None and name not in layers.SETTINGS:
            store.value.copy_to(value.members)
        elif name.startswith(_WEIGHT_PREFIXES) and frame.stage is Stage.MAIN:
            weight = engine.cell(None, frame)
            module_calls.own_weight(engine, value, frame, weight)
            engine.meet(store.node, frame, [weight, store.value], Bond.STRICT, None)

    def _set_mode(self, module: Module, store: Store) -> None:
        """`layer.training = False` does to a layer what `eval()` does."""
        mode = getattr(store.frame.file.assigned_values.get(store.node), "value", None)
        if module.cls is None and isinstance(mode, bool):
            call = Call(store.node, store.frame, self.py.cell(), [])
            store.frame.calls.append(call)
            self.used(module, "train" if mode else "eval", call)

    def item(self, value: Module, item: Item) -> None:
        if value.cls is not None and (value.cls.find("__getitem__") or self._is_closed(value.cls)):
            super().item(value, item)
        else:
            self.call_method(value, "__getitem__", Call(item.node, item.frame, item.cell, []))

    def subscript(self, value: Module, item: Item) -> None:
        if value.members is not None and item.is_sliced:
            item.cell.add(value)
        else:
            self.item(value, item)

    def operate(self, value: Module, side: Cell, other: Cell, arithmetic: Arithmetic) -> None:
        if arithmetic.in_place and side is arithmetic.left and value.members is not None:
            self.call_method(value, "extend", Call(arithmetic.node, arithmetic.frame, arithmetic.result, [other]))
        else:
            super().operate(value, side, other, arithmetic)

    def escape(self, value: Module, call: Call) -> None:
        """Code that cannot be seen may run the module on the tensors that it is given."""
        if call.first_time(Module):
            self.py.modules.handed_over.append((value, call))

    def type_names(self, value: Module) -> Collection[str]:
        return super().type_names(value) if value.cls else (value.kind, "Module")

    def may_have_type(self, value: Module, names: set[str]) -> bool:
        is_base = not names.isdisjoint(("RNNBase", "Module"))
        return value.kind == UNKNOWN_LAYER or is_base or super().may_have_type(value, names)


def _extends_layer(cls: Class) -> bool:
    return any(layers.has_weights(name.rpartition(".")[2]) for name in cls.lineage()[1] if name.startswith("torch.nn."))


def _read_layer(engine: Engine, layer: Module, name: str, into: Cell, frame: Frame) -> None:
    if name.startswith(_WEIGHT_PREFIXES):
        module_calls.own_weight(engine, layer, frame, into)
    elif name in ("forward", "module"):
        into.add(layer)
    elif name == "training" or name.endswith(("_features", "_size", "_channels", "_dim")) or name.startswith("num_"):
        into.add(NUMBER)
    elif layer.members is not None:
        layer.members.copy_to(into)
    else:
        into.add(layer if layer.kind == UNKNOWN_LAYER else UNKNOWN)


def load(engine: Engine, call: Call, name: str) -> None:
    module = Module(None, UNKNOWN_LAYER, call.node if isinstance(call.node, ast.Call) else None, call.frame)
    module.is_guessed = True
    engine.modules.loads.append((call, module))
    call.result.add(BATCH)
    call.result.add(Checkpoint(module))
    call.result.marks |= Mark.OPAQUE


class CheckpointBehaviour(Inert[Engine, Checkpoint]):
    """The BATCH that it accompanies does the work, until it is used as only a module can be."""

    def call(self, value: Checkpoint, call: Call) -> None:
        self.call_method(value, "__call__", call)

    def call_method(self, value: Checkpoint, name: str, call: Call) -> None:
        engine = self.py
        is_own_method = name in engine.defined_names and name not in ("get", "items")
        if name in ("to", "cuda"):
            call.result.add(value)
            module_calls.inherited(engine, value.module, name, replace(call, result=engine.cell()))
        elif name == "cpu":
            engine.modules.uses.append(ModuleUse(value.module, name, call))
        elif name == "__call__" or name in layers.ONLY_ON_MODULES or is_own_method:
            if value.module not in engine.modules.built:
                engine.modules.built.append(value.module)
            self._call_on_module(value, name, call)
        elif name in ("apply", "type"):  # A table or a tensor has one too, so another use must decide.
            engine.when_settled(partial(self._call_if_module, value, name, call))

    def _call_if_module(self, value: Checkpoint, name: str, call: Call) -> None:
        if value.module in self.py.modules.built:
            self._call_on_module(value, name, call)

    def _call_on_module(self, value: Checkpoint, name: str, call: Call) -> None:
        self.py.invoke_method(value.module, name, call)
        self.py.pickled.watch(lambda saved: self.py.invoke_method(saved, name, call))
