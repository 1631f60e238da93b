"""The objects of the project's classes. A library's base class may refine what they do."""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import Any, TypeVar

from cudamigrate.analysis.python.behaviour import Arithmetic, Behaviour, Item
from cudamigrate.analysis.python.classes import declared_fields, fill_fields, make_tuple, own_dict, read_member
from cudamigrate.analysis.python.containers import merge_into
from cudamigrate.analysis.python.functions import call_function, call_unknown
from cudamigrate.analysis.python.interpreter import Interpreter
from cudamigrate.analysis.python.model import (
    NUMBER,
    UNKNOWN,
    Call,
    Cell,
    Class,
    Field,
    Frame,
    Function,
    Instance,
    Stage,
    Store,
)
from cudamigrate.analysis.python.values import Box, Partial, Super, TupleType, setter_of

Py = TypeVar("Py", bound=Interpreter)
Own = TypeVar("Own", bound=Instance)
_SPECIAL_METHODS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.MatMult: "matmul",
    ast.Pow: "pow",
}


class ObjectBehaviour(Behaviour[Py, Own]):
    plain_bases: Collection[str] = ("builtins.object", "abc.ABC", "typing.Generic")
    """The bases from outside that add no attributes of their own."""

    def build(self, value: Own, cls: Class, call: Call) -> None:
        if cls.find("__init__"):
            self.call_method(value, "__init__", call)
        else:
            fill_fields(self.py, value, cls, call)

    def field_of(self, cls: Class, name: str) -> Field:
        found = cls.fields.get(name)
        if found is None:
            found = cls.fields[name] = self.new_field(cls, name)
            if cls.any_field is not None:
                found.late.copy_to(cls.any_field)
        return found

    def new_field(self, cls: Class, name: str) -> Field:
        cell = self.py.cell()
        return Field(cls, name, cell, cell, cell)

    def call(self, value: Own, call: Call) -> None:
        self.call_method(value, "__call__", call)

    def call_method(self, value: Own, name: str, call: Call, after: Class | None = None) -> None:
        """With `after`, as `super()` in that class finds the method."""
        py, cls = self.py, value.cls
        assert cls is not None
        member = cls.find(name, after)
        method = next(iter(member.values)) if member and member.is_constant else None
        if isinstance(method, Function) and not method.decorators:
            call_function(py, method, call, Partial(method, (py.constant(cls.self_value),), {}))
        elif (member is not None or not self.inherited(value, name, call, after)) and call.first_time((cls, name)):
            callee = py.cell(None, call.frame)
            if after is None:
                self.read_field(value, name, callee, call.frame)
            else:
                read_member(py, cls, value, name, callee, call.frame, after)
            py.call(callee, call)

    def inherited(self, value: Own, name: str, call: Call, after: Class | None) -> bool:
        """Call a method that no class of the project defines. False if it may be an attribute instead."""
        if after is None and not name.startswith("__"):
            return False
        call_unknown(self.py, call)
        return True

    def read(self, value: Own, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        self.read_field(value, name, into, frame)

    def sees_late(self, value: Own, frame: Frame) -> bool:
        return frame.stage is Stage.MAIN

    def read_field(self, value: Own, name: str, into: Cell, frame: Frame) -> None:
        py, cls = self.py, value.cls
        assert cls is not None
        found = self.field_of(cls, name)
        (found.late if self.sees_late(value, frame) else found.early).copy_to(into)
        if name == "__class__":
            into.add(cls)
        elif name == "__dict__":
            into.add(own_dict(py, cls))
        elif not read_member(py, cls, value, name, into, frame):
            py.when_settled(lambda: None if _is_assigned(found) else self.read_unassigned(value, found, into))

    def read_unassigned(self, value: Own, found: Field, into: Cell) -> None:
        """Give a value to an attribute that, now that the project has been followed, nothing assigns by name."""
        py, cls = self.py, found.owner
        belongs_to_another = found.name in py.defined_names or any(source.values for source in into.sources)
        if cls in py.own_dicts and found.name in py.own_dicts[cls].slots:
            py.own_dicts[cls].read(found.name, into)
        elif "*" in cls.fields:
            cls.fields["*"].late.copy_to(into)
        elif not (belongs_to_another and self._is_closed(cls)):
            into.add(UNKNOWN)

    def _is_closed(self, cls: Class) -> bool:
        """Whether all its attributes are in sight, so that reading another class's raises."""
        is_plain = all(base in self.plain_bases for base in cls.lineage()[1])
        return is_plain and not cls.node.decorator_list and cls.find("__getattr__") is None

    def read_from_class(self, cls: Class, name: str, into: Cell, frame: Frame) -> None:
        py, is_defined = self.py, read_member(self.py, cls, cls, name, into, frame)
        for owner in cls.lineage()[0]:
            py.attached(owner, name).copy_to(into)
        if not is_defined:
            py.when_settled(lambda: None if into.values else into.add(UNKNOWN))

    def write(self, value: Own, owner: Cell, name: str, store: Store) -> None:
        assert value.cls is not None
        if name == "__dict__":
            merge_into(self.py, store.value, own_dict(self.py, value.cls))
        elif setter := value.cls.find(setter_of(name)):
            arguments = [self.py.constant(value.cls.self_value), store.value]
            self.py.call(setter, Call(store.node, store.frame, self.py.cell(), arguments))
        else:
            found = self.field_of(value.cls, name)
            found.stores.append(store)
            store.value.copy_to(found.late if store.frame.stage is Stage.MAIN else found.early)
            found.late.marks |= self.py.domain.stored(store.node, store.frame)

    def item(self, value: Own, item: Item) -> None:
        if value.cls is not None and value.cls.find("__getitem__"):
            index = item.indices[0] if item.indices else self.py.constant(NUMBER)
            self.call_method(value, "__getitem__", Call(item.node, item.frame, item.cell, [index]))
        elif value.cls is None or not self._is_closed(value.cls):
            item.cell.add(UNKNOWN)

    def store(self, value: Own, item: Item) -> None:
        arguments = [item.indices[0] if item.indices else self.py.unknown, item.cell]
        self.call_method(value, "__setitem__", Call(item.node, item.frame, self.py.cell(), arguments))

    def iterate(self, value: Own, item: Item) -> None:
        cls, function = value.cls, item.frame.function
        if cls is None or not cls.find("__iter__"):
            self.item(value, item)
        elif cls.find("__next__"):
            self.call_method(value, "__next__", Call(item.node, item.frame, item.cell, []))
        elif function is None or function.name != "__iter__" or function.owner is not cls:
            iterator = self.py.cell(None, item.frame)
            self.call_method(value, "__iter__", Call(item.node, item.frame, iterator, []))
            iterator.watch(lambda given: given.items.copy_to(item.cell) if isinstance(given, Box) else None)

    def operate(self, value: Own, side: Cell, other: Cell, arithmetic: Arithmetic) -> None:
        cls, word = value.cls, _SPECIAL_METHODS.get(type(arithmetic.operator))
        name = f"__r{word}__" if side is arithmetic.right else f"__{word}__"
        if cls is not None and cls.find(name):
            self.call_method(value, name, Call(arithmetic.node, arithmetic.frame, arithmetic.result, [other]))
        elif cls is None or not cls.find(f"__{word}__"):
            arithmetic.result.add(UNKNOWN)

    def type_names(self, value: Own) -> Collection[str]:
        assert value.cls is not None
        classes, outside = value.cls.lineage()
        return {cls.node.name for cls in classes} | {name.rpartition(".")[2] for name in outside}

    def may_have_type(self, value: Own, names: set[str]) -> bool:
        return any(name.startswith("_") or name == "?" for name in names)


def _is_assigned(found: Field) -> bool:
    return bool(found.stores or found.early.sources or found.early.values)


def objects_of(py: Interpreter, cls: Class) -> ObjectBehaviour[Any, Any]:
    behaviour = py.behaviours[cls.instance_type]
    assert isinstance(behaviour, ObjectBehaviour)
    return behaviour


class ClassBehaviour(Behaviour[Interpreter, Class]):
    def call(self, value: Class, call: Call) -> None:
        if call.first_time(value):
            self.py.later(lambda: self._construct(value, call))

    def _construct(self, cls: Class, call: Call) -> None:
        if cls.inherits("typing.NamedTuple"):
            make_tuple(self.py, TupleType(tuple(declared_fields(cls))), call)
            return
        instance = cls.instance_type(cls, "", call.node if isinstance(call.node, ast.Call) else None, call.frame)
        call.result.add(instance)
        building = Call(call.node, call.frame, self.py.cell(), call.args, call.keywords, call.stars, call.double_stars)
        building.targets, building.guard, building.stage = call.targets, call.guard, call.stage
        objects_of(self.py, cls).build(instance, cls, building)

    def call_method(self, value: Class, name: str, call: Call) -> None:
        if name == "__subclasses__":
            heirs = self.py.box("list", call.result).extra
            self.py.when_settled(lambda: self._add_heirs(value, heirs))
            return
        callee = self.py.cell()
        self.read(value, callee, name, callee, call.frame)
        self.py.call(callee, call)

    def _add_heirs(self, base: Class, into: Cell) -> None:
        for cls in self.py.code.classes:
            if any(base in cell.values for cell in cls.bases):
                into.add(cls)

    def read(self, value: Class, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        self.py.later(lambda: objects_of(self.py, value).read_from_class(value, name, into, frame))

    def item(self, value: Class, item: Item) -> None:
        """`Net[int]` is still that class, and `Colour["red"]` is a member of an enumeration."""
        item.cell.add(UNKNOWN if value.inherits("enum.") else value)

    def write(self, value: Class, owner: Cell, name: str, store: Store) -> None:
        if (member := value.members.get(name)) and not member.is_constant:
            store.value.copy_to(member)
        else:
            store.value.copy_to(self.py.attached(value, name))


class SuperBehaviour(Behaviour[Interpreter, Super]):
    def call_method(self, value: Super, name: str, call: Call) -> None:
        cls = value.instance.cls or value.after
        objects_of(self.py, cls).call_method(value.instance, name, call, value.after)

    def read(self, value: Super, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        if value.instance.cls is not None:
            read_member(self.py, value.instance.cls, value.instance, name, into, frame, value.after)
