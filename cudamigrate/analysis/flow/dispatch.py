"""What calling, indexing and iterating do, by the kind of value that they meet."""

from __future__ import annotations

import ast
from abc import ABC
from dataclasses import replace

from cudamigrate.analysis.api import layers, libraries, tensors
from cudamigrate.analysis.flow import (
    attributes,
    containers,
    distributions,
    functions,
    higher_order,
    host_calls,
    module_calls,
    operators,
    tensor_calls,
)
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.frames import Call, Frame, Phase
from cudamigrate.analysis.flow.graph import (
    ARRAY,
    BATCH,
    DISTRIBUTION,
    FOREIGN,
    HOST_DISTRIBUTION,
    INPUT,
    NONE,
    NUMBER,
    OPTIMIZER,
    OPTIONS,
    PARAMETER,
    TENSOR,
    TEXT,
    UNKNOWN,
    Cell,
    Kind,
    Mark,
    Value,
)
from cudamigrate.analysis.flow.outside import call_external
from cudamigrate.analysis.flow.values import (
    Box,
    Checkpoint,
    Class,
    External,
    Function,
    Instance,
    Key,
    Loader,
    Package,
    Partial,
    Record,
    Super,
)


class Dispatch(Engine, ABC):
    def invoke(self, callee: Value, call: Call) -> None:
        if isinstance(callee, External):
            call_external(self, callee.name, call)
        elif isinstance(callee, Function):
            functions.call_function(self, callee, call)
        elif isinstance(callee, Instance):
            self.invoke_method(callee, "__call__", call)
        elif isinstance(callee, Class):
            if call.first_time(callee):
                self.later(lambda: functions.construct(self, callee, call))
        elif isinstance(callee, Partial):
            self._invoke_partial(callee, call)
        elif isinstance(callee, Record):
            functions.call_record(self, callee, call)
        elif isinstance(callee, Checkpoint):
            self._invoke_loaded(callee, "__call__", call)
        elif callee is FOREIGN:
            host_calls.method(self, call, callee, "__call__")
        elif callee is UNKNOWN or callee is INPUT:
            functions.call_unknown(self, call)

    def _invoke_partial(self, callee: Partial, call: Call) -> None:
        if isinstance(callee.target, Function):
            if isinstance(callee.receiver, Instance) and callee.receiver.is_module:
                module_calls.note_use(self, callee.receiver, callee.target.name, call)
            functions.call_function(self, callee.target, call, callee)
        elif isinstance(callee.target, Class) and callee.receiver is callee.target:
            higher_order.apply_function(self, callee.target, call)
        elif call.first_time(callee) and len(call.args) < 16:
            args, keywords = [*callee.args, *call.args], {**callee.keywords, **call.keywords}
            self.invoke(callee.target, replace(call, args=args, keywords=keywords, written=False, done=set()))

    def invoke_method(self, receiver: Value, name: str, call: Call) -> None:
        if receiver is TENSOR:
            tensor_calls.method(self, call, name)
        elif isinstance(receiver, Instance):
            self._invoke_on_instance(receiver, name, call, None)
        elif isinstance(receiver, Kind):
            self._invoke_on_kind(receiver, name, call)
        elif isinstance(receiver, Box):
            containers.method(self, receiver, name, call)
        elif isinstance(receiver, Super):
            self._invoke_on_instance(receiver.instance, name, call, receiver.after)
        elif isinstance(receiver, Checkpoint):
            self._invoke_loaded(receiver, name, call)
        elif isinstance(receiver, External):
            if call.first_time(receiver):
                self.invoke(self.external_member(receiver, name), replace(call, receiver=None, done=set()))
        elif isinstance(receiver, Class | Package) and call.receiver is not None:
            callee = self.cell()
            attributes.read(self, receiver, call.receiver, name, callee, call.frame)
            self.call(callee, call)
        else:
            self.add(call.result, UNKNOWN)

    def _invoke_on_kind(self, kind: Kind, name: str, call: Call) -> None:
        if kind is BATCH:
            tensor_calls.batch_method(self, call, name)
        elif kind is ARRAY or kind is FOREIGN:
            host_calls.method(self, call, kind, name)
        elif kind is DISTRIBUTION or kind is HOST_DISTRIBUTION:
            distributions.method(self, call, kind, name)
        elif kind is TEXT:
            if name in ("split", "splitlines"):
                self.box("list", call.result, extra=self.constant(TEXT))
            else:
                self.add(call.result, TEXT)
        elif kind is OPTIONS:
            self._invoke_on_options(name, call)
        elif kind is OPTIMIZER:
            self.facts.calls.setdefault(f"optimizer.{name}", []).append(call)
            functions.call_unknown(self, call)
        elif kind is UNKNOWN or kind is INPUT:
            self._invoke_on_unknown(kind, name, call)
        elif kind is not NONE and kind is not PARAMETER:
            self.add(call.result, NUMBER if kind is NUMBER else kind if name == "manual_seed" else UNKNOWN)

    def _invoke_on_options(self, name: str, call: Call) -> None:
        """A parser, its groups and what it parses are one value."""
        if name == "parse_known_args":
            self.box("tuple", call.result, self.constant(OPTIONS), self.unknown)
        elif name.startswith(("add_", "parse_", "set_", "print_")):
            self.add(call.result, OPTIONS)
            self.facts.calls.setdefault(name, []).append(call)
        else:
            callee = self.cell(None, call.frame)
            attributes.read(self, OPTIONS, callee, name, callee, call.frame)
            self.call(callee, call)

    def _invoke_on_unknown(self, kind: Kind, name: str, call: Call) -> None:
        """A method that only tensors have makes its receiver one."""
        assert call.receiver is not None
        sized = name == "size" and kind is INPUT
        exports = name == "numpy" and (kind is INPUT or getattr(call.receiver.node, "attr", "") in ("data", "grad"))
        if (
            name in tensors.ONLY_ON_TENSORS
            or sized
            or exports
            or name == "backward"
            or (name == "to" and kind is INPUT)
        ):
            self.take_for_tensor(call.receiver, kind, self.cell() if name == "cpu" else call.result)
            tensor_calls.method(self, call, name)
            if exports and not call.receiver.marks & Mark.CONSTANT and kind is UNKNOWN:
                call.receiver.marks |= Mark.OPAQUE
                self.add(call.receiver, TENSOR)
        elif name == "to":
            tensor_calls.method(self, call, name)
            call.result.marks |= Mark.OPAQUE
        else:
            self.link(call.receiver, call.result)
            functions.call_unknown(self, call)

    def _invoke_on_instance(self, instance: Instance, name: str, call: Call, after: Class | None) -> None:
        cls, is_module = instance.cls, instance.is_module
        if is_module and name != "__init__":
            module_calls.note_use(self, instance, name, call)
        if instance.on_host and is_module and call.phase is None and call.first_time((instance, Phase.HOST)):
            call = replace(call, phase=Phase.HOST, done=set())
        if cls is None:
            self._invoke_on_layer(instance, name, call)
            return
        if name == "__call__" and is_module and not cls.find(name, after):
            name = "forward"
        member = cls.find(name, after)
        method = next(iter(member.values)) if member and member.marks & Mark.CONSTANT else None
        if isinstance(method, Function) and not method.decorators:
            functions.call_function(self, method, call, Partial(method, (self.constant(cls.self_value),), {}))
        elif member is None and name == "save_for_backward":
            higher_order.save_for_backward(self, cls, call)
        elif member is None and is_module and name == "forward":
            module_calls.run_inherited(self, instance, call)
        elif member is None and is_module and module_calls.inherited(self, instance, name, call):
            pass
        elif member is None and (after is not None or name.startswith("__")):
            for argument in self.arguments(call) if name == "__init__" and cls.extends_a_model else ():
                attributes.adopt(self, instance, argument, None, call.node, call.frame)
            functions.call_unknown(self, call)
        elif call.first_time((cls, name)):
            callee = self.cell(None, call.frame)
            if after is None:
                attributes.read_instance(self, instance, name, callee, call.frame)
            else:
                attributes.read_member(self, cls, instance, name, callee, call.frame, after)
            self.call(callee, call)
        if cls.inherits(*libraries.ENVIRONMENT_BASES) and name == "step":
            for argument in call.args:
                self.border(argument, call.frame, "the environment")

    def _invoke_on_layer(self, layer: Instance, name: str, call: Call) -> None:
        if name in ("__call__", "forward"):
            module_calls.run_layer(self, layer, call)
        elif name == "reset_parameters":
            self.facts.fills.append((self.holding(TENSOR, marks=Mark.WEIGHT | Mark.ON_DEVICE), call))
        elif module_calls.inherited(self, layer, name, call):
            pass
        elif layer.members is not None:
            self.call(layer.members, call)
        elif layer.kind == layers.UNKNOWN_LAYER:
            module_calls.run_layer(self, layer, call)
        elif name not in self.defined_names:  # A method of the project's is meant for another member of its container.
            self.add(call.result, UNKNOWN)

    def _invoke_loaded(self, loaded: Checkpoint, name: str, call: Call) -> None:
        if name in ("to", "cuda"):
            self.add(call.result, loaded)
            module_calls.inherited(self, loaded.module, name, replace(call, result=self.cell()))
        elif name == "__call__" or name in layers.ONLY_ON_MODULES or name in self.defined_names - {"get", "items"}:
            if loaded.module not in self.facts.modules:
                self.facts.modules.append(loaded.module)
            self.invoke_method(loaded.module, name, call)
            self.watch(self.pickled, lambda saved: self.invoke_method(saved, name, call))

    def read_attribute(self, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        self.watch(owner, lambda value: attributes.read(self, value, owner, name, into, frame))

    def write_attribute(self, owner: Cell, name: str, value: Cell, node: ast.AST, frame: Frame) -> None:
        self.watch(owner, lambda target: attributes.write(self, target, owner, name, value, node, frame))

    def read_item(self, owner: Cell, key: Key | None, into: Cell, node: ast.AST, frame: Frame) -> None:
        def arrives(value: Value) -> None:
            if value is TENSOR:
                self.add(into, TENSOR)
                self.link(owner, into)
                into.marks |= Mark.DERIVED | Mark.VIEW
            else:
                operators.item_of(self, value, key, into, node, frame)

        self.watch(owner, arrives)

    def iterate(self, iterable: Cell, node: ast.AST, frame: Frame) -> Cell:
        item = self.cell(None, frame)

        def arrives(value: Value) -> None:
            if isinstance(value, Box):
                self.copy(value.keys or (value.extra if value.kind == "dataset" else value.items), item)
            elif value is TENSOR:
                self.add(item, TENSOR)
                self.link(iterable, item)
                item.marks |= Mark.DERIVED | Mark.VIEW
            elif isinstance(value, Loader):
                self.copy(value.batch, item)
            elif isinstance(value, Instance) and value.cls is not None and value.cls.find("__iter__"):
                self._iterate_object(value, item, node, frame)
            else:
                if value is BATCH:
                    self.facts.batch_parts.setdefault(iterable, []).append(item)
                operators.item_of(self, value, None, item, node, frame)

        self.watch(iterable, arrives)
        return item

    def _iterate_object(self, instance: Instance, item: Cell, node: ast.AST, frame: Frame) -> None:
        assert instance.cls is not None
        if instance.cls.find("__next__"):
            self.invoke_method(instance, "__next__", Call(node, frame, item, []))
        elif frame.function is None or frame.function.name != "__iter__" or frame.function.owner is not instance.cls:
            iterator = self.cell(None, frame)
            self.invoke_method(instance, "__iter__", Call(node, frame, iterator, []))
            self.watch(iterator, lambda v: self.copy(v.items, item) if isinstance(v, Box) else None)
