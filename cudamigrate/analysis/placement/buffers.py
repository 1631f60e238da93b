"""When a bare tensor attribute can become a buffer: only where nothing in the program could tell."""

from __future__ import annotations

import ast
from collections.abc import Container
from functools import cached_property

from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.libraries.torch import layers
from cudamigrate.analysis.placement.dtypes import FRACTIONAL, dtypes_of, spelled_by
from cudamigrate.analysis.placement.exposure import exposed_classes, returning_classes, unpickled_classes
from cudamigrate.analysis.placement.models import Models
from cudamigrate.analysis.python.model import Call, Cell, Class, Field, Instance, Stage, Store
from cudamigrate.analysis.python.order import Moment, Order
from cudamigrate.analysis.python.values import parts
from cudamigrate.analysis.syntax import dotted, last_name, start_of
from cudamigrate.analysis.tensors.library import names
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import aliased_from, is_alias, sources, users
from cudamigrate.analysis.tensors.values import PARAMETER, is_module, is_tensor

_INTERCEPTS = names("""__setattr__ __getattr__ __getattribute__ __delattr__ __getstate__ __setstate__ __reduce__
    __reduce_ex__ __copy__ __deepcopy__ __slots__ _apply register_buffer""")
_PLAIN_BASES = ("abc.ABC", "builtins.object", "typing.Generic")
_TAKEN = layers.METHODS | names("training forward compile xpu ipu mtia extra_repr dump_patches call_super_init")
"""`register_buffer` refuses a name that the module has already."""
_TAKEN_IN_LAYERS = names("""weight bias eps momentum p dim mode groups stride padding dilation dropout reduction affine
    threshold alpha beta size scale_factor norm activation inplace max_norm running_mean running_var pos_weight""")


class Buffers:
    def __init__(self, flow: Flow, models: Models, shared: Container[Cell]) -> None:
        """`shared` are the tensors whose memory an array needs."""
        self._flow, self._families, self._models, self._shared = flow, models.families, models, shared
        self.fields = {
            field.gate: field for cls in flow.code.classes if is_module(cls) for field in cls.fields.values()
        }
        self._unpickled = unpickled_classes(flow, self._families)
        self._verdicts: dict[Field, bool] = {}

    def allows(self, field: Field) -> bool:
        """One assignment serves every class that inherits it, so it must suit them all."""
        if field not in self._verdicts:
            store = first_store(field)
            owner = store.frame.function.owner if store and store.frame.function else None
            heirs = [cls for cls in self._flow.code.classes if owner in cls.lineage()[0]] if is_module(owner) else []
            self._verdicts[field] = (
                bool(heirs)
                and self._is_moved(field.owner)
                and not field.name.startswith("__")
                and field.name not in self._assigned_unseen
                and all(self._suits(cls, field.name) for cls in heirs)
            )
        return self._verdicts[field]

    def allows_new(self, cls: Class, name: str) -> bool:
        """Whether the constructor may register one more, which no cast reaches and every object gets."""
        built = self._families.of_class(cls)
        has_heirs = any(cls in other.lineage()[0][1:] for other in self._flow.code.classes)
        is_cast = any(cls in classes for _, classes in self._casts)
        stays = bool(built) and self._is_moved(cls) and cls not in returning_classes(self._flow, self._families)
        return stays and not has_heirs and not is_cast and self._suits(cls, name)

    def left_behind(self) -> list[Cell]:
        """The plain attributes of modules that change places without them. Only a move at each use is right."""
        travelling = self._unpickled | returning_classes(self._flow, self._families)
        fields = (field for field in self.fields.values() if field.owner in travelling)
        plain = (field for field in fields if not field.gate.marks & Mark.WEIGHT and not self.allows(field))
        held = (part for field in plain if not self._is_reset_after_loads(field) for part in parts(field.gate))
        return [part for part in held if is_tensor(part) and PARAMETER not in part.values]

    def _is_reset_after_loads(self, field: Field) -> bool:
        """Whether each program that loads a module goes on to give the attribute a new tensor."""
        loads = [
            Moment(call.frame, call.node)
            for call, module in self._flow.modules.loads
            if module in self._flow.modules.built
        ]
        stores = (store for store in field.stores if store.frame.stage is Stage.MAIN)
        resets = [Moment(s.frame, s.node) for s in stores if field.late not in closure([s.value], sources)]
        order = Order()
        return bool(loads) and all(
            any(load.frame in order.stops(reset) and order.may_follow(load, reset) for reset in resets)
            for load in loads
        )

    def _is_moved(self, cls: Class) -> bool:
        built = [module for module in self._families.of_class(cls) if module.frame and module.frame.live]
        return all(module in self._models.covered for module in built)

    @cached_property
    def _exposed(self) -> set[Class | None]:
        return exposed_classes(self._flow, self._families) | self._unpickled

    @cached_property
    def _assigned_unseen(self) -> set[str]:
        """The attributes that are assigned on an object whose class is not known."""
        seen = {
            store.node for cls in self._flow.code.classes for field in cls.fields.values() for store in field.stores
        }
        targets = (target for file in self._flow.files for target in file.assigned_values if target not in seen)
        return {t.attr for t in targets if isinstance(t, ast.Attribute) and last_name(t.value) != "self"}

    def _suits(self, cls: Class, name: str) -> bool:
        if cls in self._exposed or not _is_ordinary(cls, name, self._flow.catalog.module_bases):
            return False
        field = cls.fields.get(name)
        if field is None or not field.stores:
            return True
        is_first = first_store(field) is not None or all(store.frame.stage is Stage.MAIN for store in field.stores)
        is_shared = any(cell in self._shared for cell in aliased_from(field.early))
        return is_first and not is_shared and self._is_plain(field) and self._survives_casts(field)

    @cached_property
    def _casts(self) -> list[tuple[Call, set[Class | None]]]:
        """Each cast of a module, with the classes that it reaches."""
        uses = (use for use in self._flow.modules.uses if use.method in layers.CASTS or use.method == "to")
        casts = (u for u in uses if u.method != "to" or spelled_by(u.call.node) or u.module in self._flow.devices.cast)
        return [(use.call, {each.cls for each in self._families.tree([use.module])}) for use in casts]

    def _survives_casts(self, field: Field) -> bool:
        """A cast of the module would reach a buffer, which must have that dtype already."""
        order = Order()
        for call in (call for call, classes in self._casts if field.owner in classes):
            wanted, is_total = spelled_by(call.node), last_name(getattr(call.node, "func", None)) == "type"
            for store in field.stores:
                is_early = store.frame.stage is not Stage.MAIN
                if is_early or order.may_follow(Moment(store.frame, store.node), Moment(call.frame, call.node)):
                    dtypes = dtypes_of(self._flow, store.value)
                    if None in dtypes or (dtypes if is_total else dtypes & FRACTIONAL) - {wanted}:
                        return False
        return True

    @staticmethod
    def _is_plain(field: Field) -> bool:
        if not is_tensor(field.late) or PARAMETER in field.late.values:
            return False
        if any(store.frame.file.pinned(store.node) for store in field.stores):
            return False
        upstream = closure([field.early], lambda cell: [] if cell.marks & Mark.DETACHED else sources(cell))
        if any(cell.marks & Mark.LEAF for cell in upstream):
            return False
        if any(cell.marks & Mark.LEAF for cell in (field.late, *users(field.late), *users(field.early))):
            return False
        # Moving a module replaces its buffers, so a write through another name would no longer show.
        aliases = closure(aliased_from(field.early), lambda cell: [user for user in users(cell) if is_alias(user)])
        is_written = any(c.marks & Mark.MUTATED and c.frame and c.frame.stage is Stage.MAIN for c in aliases)
        shared = any(cell.frame and cell.frame.stage is Stage.MAIN for cell in aliased_from(field.early))
        twins = {store.name for store in field.owner.fields.values() if store.early in aliases}
        return not (is_written and (shared or len(twins) > 1))


def _is_ordinary(cls: Class, name: str, known: tuple[str, ...]) -> bool:
    """Whether the class leaves an attribute of this name to `nn.Module`'s own machinery, and has none yet."""
    classes, outside = cls.lineage()
    if (
        not all(base.startswith(_PLAIN_BASES + known) for base in outside)
        or cls.inherits("torch.jit")
        or name in _TAKEN
    ):
        return False
    if name in _TAKEN_IN_LAYERS and any(base.startswith(known) and not base.endswith("Module") for base in outside):
        return False
    if any(each.node.decorator_list or each.node.keywords for each in classes):
        return False
    if any(cls.find(member) is not None for member in (name, *_INTERCEPTS)):
        return False
    if any(_looks_into_itself(node) for each in classes for node in ast.walk(each.node)):
        return False
    computed = cls.fields["*"].stores if "*" in cls.fields else []
    return all(isinstance(value, Instance) for store in computed for value in store.value.values)


def _looks_into_itself(node: ast.AST) -> bool:
    """A method counts even if no program of the project calls it."""
    if isinstance(node, ast.Call):
        return dotted(node.func) == "vars" and [dotted(argument) for argument in node.args] == ["self"]
    return dotted(node) in ("self.__dict__", "self._buffers", "self.buffers", "self.named_buffers")


def first_store(field: Field) -> Store | None:
    """The assignment to turn into `register_buffer`: the first, unconditional, and after `super().__init__()`."""
    early = list({store.node: store for store in field.stores if store.frame.stage is not Stage.MAIN}.values())
    if not early or any(store.frame.body is not early[0].frame.body for store in early):
        return None
    store = min(early, key=lambda each: start_of(each.node))
    function, file = store.frame.function, store.frame.file
    if function is None or function.name != "__init__" or not isinstance(store.node, ast.Attribute):
        return None
    statement = file.statement(store.node)
    if not isinstance(statement, ast.Assign) or statement.targets != [store.node]:
        return None
    if dotted(store.node.value) != next(iter(store.frame.parameters), None):
        return None
    if len(early) > 1 and file.parent(statement) is not function.node:
        return None
    initialised = (c for c in store.frame.calls if getattr(getattr(c.node, "func", None), "attr", "") == "__init__")
    return store if any(start_of(call.node) < start_of(statement) for call in initialised) else None
