"""The read-only view of a finished analysis. Rules learn about a project from here and from `syntax` alone."""

import ast
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING

from cudamigrate.analysis.clashes import Clash
from cudamigrate.analysis.commands import CommandLine, Commands, Reader, Relay
from cudamigrate.analysis.flow.groups import Group, backend_of
from cudamigrate.analysis.flow.obstacles import Obstacle
from cudamigrate.analysis.flow.programs import only_in_programs_with
from cudamigrate.analysis.flow.requirements import Requirements, names_torch
from cudamigrate.analysis.flow.spawning import Forking
from cudamigrate.analysis.flow.unresolved import LostImport, find_lost_imports
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.libraries.torch import layers, operations
from cudamigrate.analysis.phases import Analysis
from cudamigrate.analysis.placement.autocasts import Autocast, find_autocasts
from cudamigrate.analysis.placement.buffers import first_store
from cudamigrate.analysis.placement.decisions import (
    ArrayMove,
    Cargo,
    ConstantBuffer,
    Device,
    Doubt,
    HostCopy,
    ModelMove,
    Move,
    Redraw,
    Shape,
    Undecided,
)
from cudamigrate.analysis.placement.named_devices import devices_named_in
from cudamigrate.analysis.placement.redraws import seeded_on_the_device
from cudamigrate.analysis.placement.sites import dotted_or_indexed
from cudamigrate.analysis.placement.syncing import Copies, Split, find_splits
from cudamigrate.analysis.python.model import NUMBER, Call, Cell, File, Frame, Role, Stage, Value
from cudamigrate.analysis.python.modules import Modules
from cudamigrate.analysis.python.reach import programs_with
from cudamigrate.analysis.python.values import Box, parts
from cudamigrate.analysis.syntax import line_of
from cudamigrate.analysis.tensors.events import Birth, Conversion, Switch, Transfer
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import is_alias, sources, users
from cudamigrate.analysis.tensors.values import (
    DeviceName,
    Module,
    any_module_of,
    is_module,
    may_be_tensor,
    tensor_like,
    without_gradients,
)

if TYPE_CHECKING:
    from cudamigrate.analysis.speed.chances import Chances
    from cudamigrate.analysis.speed.histories import History
    from cudamigrate.analysis.speed.loaders import Feed
    from cudamigrate.analysis.speed.reads import NumberRead
    from cudamigrate.analysis.speed.slices import BatchCut
    from cudamigrate.analysis.speed.sums import RunningSum

__all__ = [
    "ArrayMove",
    "Autocast",
    "BatchCut",
    "Birth",
    "Box",
    "Call",
    "Cargo",
    "Cell",
    "Clash",
    "CommandLine",
    "Conversion",
    "Copies",
    "Device",
    "DeviceName",
    "Doubt",
    "Feed",
    "File",
    "Forking",
    "Frame",
    "Group",
    "History",
    "HostCopy",
    "ModelMove",
    "Module",
    "Move",
    "NumberRead",
    "Obstacle",
    "Reader",
    "Redraw",
    "Relay",
    "Request",
    "RunningSum",
    "Shape",
    "Switch",
    "Transfer",
    "Undecided",
    "Value",
    "View",
    "backend_of",
    "names_torch",
]


class Request(Enum):
    """What a rule can ask of the analysis before it starts."""

    BUFFERS = "count on bare tensor attributes becoming buffers, which move with their module"


class View:
    """Answers describe the project as it will be once every rule has run. The objects in them are only to be read."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._flow = analysis, analysis.flow
        self._decisions, self._devices = analysis.decisions, analysis.flow.devices
        self._modules = Modules(self._flow.files, self._flow.layout)
        self._requirements = Requirements(self._modules)

    @cached_property
    def chances(self) -> "Chances":
        """The places where the ported program could be faster or leaner."""
        from cudamigrate.analysis.speed.chances import Chances

        return Chances(self._analysis)

    @cached_property
    def commands(self) -> Commands:
        """The programs' command lines."""
        return Commands(self._flow)

    # Files and programs. A program is a file with all that it imports.

    @property
    def files(self) -> tuple[File, ...]:
        return tuple(self._flow.files)

    @property
    def too_deep(self) -> tuple[File, ...]:
        """The files that are nested too deeply to be followed."""
        return tuple(self._flow.code.too_deep)

    def is_ported(self, file: File) -> bool:
        """Whether it belongs to a program that this migration puts on the GPU."""
        return file in self._analysis.porting.files

    def programs_with(self, files: Iterable[File]) -> frozenset[File]:
        """The files of every program that has one of these."""
        return frozenset(programs_with(files))

    def only_in_programs_with(self, files: Iterable[File]) -> frozenset[File]:
        """The same, without the files that another program shares."""
        return frozenset(only_in_programs_with(files, self.files))

    def is_free_global(self, file: File, name: str) -> bool:
        """Whether a new global of this name would neither hide anything nor be replaced."""
        return self._modules.is_free(file, name)

    def listings_of_globals(self, file: File) -> tuple[ast.stmt, ...]:
        """The statements that go through all of the file's globals, or may define any."""
        return tuple(self._modules.listings(file))

    def is_torch_optional(self, file: File) -> bool:
        """Whether the file is meant to load without PyTorch."""
        return self._requirements.is_optional(file)

    def torch_import_for(self, file: File, node: ast.AST) -> ast.stmt | None:
        """The import that has brought PyTorch by the time that the node runs."""
        return self._requirements.import_for(file, node)

    @property
    def lost_imports(self) -> tuple[LostImport, ...]:
        """The imports of the project's own code that lead nowhere, in programs that are not on the GPU already."""
        return tuple(find_lost_imports(self._flow, self._modules, self._analysis.porting.files))

    def is_declared_global(self, file: File, name: str) -> bool:
        return name in file.reassigned

    @property
    def closed_switches(self) -> tuple[Switch, ...]:
        """The calls of a library that tell it to stay on the host, or let it do so by default."""
        return tuple(self._devices.closed)

    @property
    def open_switches(self) -> tuple[Call, ...]:
        """The calls that give such a keyword a value which is not spelled out."""
        given = ((each.call, each.call.argument_node(-1, each.keyword)) for each in self._flow.moves.switches)
        return tuple(call for call, value in given if value is not None and not isinstance(value, ast.Constant))

    @property
    def unported_trainers(self) -> tuple[Call, ...]:
        """The calls that start a way of training in which the program must place its models, and does not."""
        return tuple(self._devices.unported)

    def manager_of(self, file: File) -> str | None:
        """The library to which this file leaves the placing of its models."""
        return self._devices.managers.get(file)

    @property
    def first_uses(self) -> Mapping[File, int]:
        """For each file, the first line at which its top level touches a tensor, a module or a device."""
        lines: dict[File, int] = {}
        places: list[tuple[Frame | None, ast.AST | None]] = [(m.frame, m.node) for m in self._flow.modules.built]
        places += [(name.frame, name.node) for name in self._flow.moves.names]
        places += [(frame, node) for node, frame in self._devices.cuda_types]
        places += [(file.frame, node) for node, file in self._devices.flags.items()]
        for frame, node in (*places, *((cell.frame, cell.node) for cell in self._flow.placed if cell.role)):
            if frame is not None and frame.function is None and node is not None:
                lines[frame.file] = min(line_of(node), lines.get(frame.file, line_of(node)))
        return MappingProxyType(lines)

    # Calls

    def calls_to(self, *names: str) -> tuple[Call, ...]:
        """The calls of these functions from outside the project, by dotted name, however they were imported."""
        return tuple(call for name in names for call in self._flow.code.calls.get(name, ()))

    @property
    def option_definitions(self) -> tuple[Call, ...]:
        """The calls of a command-line parser's `add_argument`."""
        return self.calls_to("argparse.ArgumentParser.add_argument")

    @property
    def checkpoint_loads(self) -> tuple[Call, ...]:
        return tuple(call for call, _ in self._flow.modules.loads)

    @property
    def device_draws(self) -> tuple[Call, ...]:
        """The random draws that follow a tensor onto the device."""
        return tuple(call for cell, call in self._flow.tensors.draws if self.on_device(cell))

    @property
    def eager_optimizers(self) -> tuple[tuple[Call, str], ...]:
        """The calls that build an optimizer which allocates its state at once, each with the optimizer's name."""
        return tuple(
            (call, name) for call, name in self._flow.training.optimizers if name in layers.STATE_AT_CONSTRUCTION
        )

    @property
    def forkings(self) -> tuple[Forking, ...]:
        """The programs that run a model in a forked process."""
        return tuple(self._devices.forkings)

    @property
    def groups(self) -> tuple[Group, ...]:
        """The process groups of the programs that place no model."""
        return tuple(self._devices.groups)

    @property
    def plain_priors(self) -> tuple[tuple[Call, ast.Call], ...]:
        """The sites of a probabilistic program whose distribution has only numbers, each with that one's call."""
        sites = (
            (call, call.argument(1, "fn")) for call in self._flow.training.sites if self.is_ported(call.frame.file)
        )
        made = ((call, cell) for call, given in sites if given for cell in closure([given], lambda each: each.sources))
        plain = self._flow.tensors.plain_distributions
        return tuple(
            (call, cell.node)
            for call, cell in made
            if cell in plain and isinstance(cell.node, ast.Call) and cell.frame is call.frame
        )

    def is_without_gradients(self, call: Call) -> bool:
        """Whether it stands in a `no_grad` block."""
        return without_gradients(call)

    # Modules

    @property
    def modules(self) -> tuple[Module, ...]:
        return tuple(self._flow.modules.built)

    @property
    def device_modules(self) -> tuple[Module, ...]:
        return tuple(self._analysis.models.covered)

    @property
    def self_tests(self) -> tuple[tuple[File, ast.stmt], ...]:
        """The blocks in which a package's file only tries out its own model."""
        return tuple(self._flow.modules.self_tests)

    def modules_in(self, cell: Cell) -> tuple[Module, ...]:
        return tuple(value for value in cell.values if isinstance(value, Module))

    def is_parallel(self, model: Cell) -> bool:
        """Whether it may be wrapped in `DataParallel`, which sends its inputs to the GPU wherever there is one."""
        return (
            not closure([model], lambda cell: cell.sources)
            .keys()
            .isdisjoint(c.result for c in self._flow.modules.wrapped)
        )

    def module_on_device(self, module: Module) -> bool:
        return module in self._analysis.models.covered

    def is_building(self, frame: Frame) -> bool:
        """Whether this code runs while a module is constructed, before anything can move it."""
        return frame.stage is Stage.BUILD

    def own_module(self, frame: Frame) -> Module | None:
        """What `self` is, in a method of a module."""
        owner = frame.function.owner if frame.function else None
        return any_module_of(owner) if owner is not None and is_module(owner) else None

    def is_moved_already(self, module: Module) -> bool:
        """Whether the project's own code moves it."""
        return module in self._devices.moved

    @property
    def clashes(self) -> tuple[Clash, ...]:
        """The attributes of modules that hide a method of `Module`, such as `cuda` or `to`."""
        return tuple(self._analysis.clashes)

    def clashes_in(self, modules: Iterable[Module]) -> tuple[Clash, ...]:
        """Those of these modules and of their children."""
        classes = {module.cls for module in self._analysis.models.families.tree(modules)} if self.clashes else set()
        return tuple(clash for clash in self.clashes if not classes.isdisjoint(clash.classes))

    def files_defining(self, clash: Clash) -> frozenset[File]:
        """The files of the classes that have the attribute."""
        return frozenset(cls.frame.file for cls in clash.classes)

    def names_beside(self, clash: Clash) -> frozenset[str]:
        """The attributes and methods of those classes."""
        return frozenset(name for cls in clash.classes for name in (*cls.fields, *cls.members))

    # Values. A cell stands for one expression or name in one calling context.

    def on_device(self, cell: Cell) -> bool:
        """Whether it may hold a tensor on the device."""
        return cell in self._analysis.placement.sides.device

    def may_be_tensor(self, cell: Cell) -> bool:
        return may_be_tensor(cell)

    def is_like_a_tensor(self, value: Value) -> bool:
        return tensor_like(value)

    def is_number(self, cell: Cell) -> bool:
        return cell.holds_only(NUMBER)

    def is_name(self, cell: Cell) -> bool:
        """Whether it stands for a name just after a statement has bound or refilled it, and not for an expression."""
        return cell.role in (Role.TARGET, Role.REFILLED)

    def asks_for_gradients(self, cell: Cell) -> bool:
        """Whether this very expression makes its tensor trainable."""
        return bool(cell.marks & Mark.LEAF)

    def arrives_trainable(self, cell: Cell) -> bool:
        """Whether a run has shown that its tensor needs gradients already, so that a move must keep it a leaf."""
        return cell in self._flow.advice.leaves

    def is_passed_as_keywords(self, cell: Cell) -> bool:
        """Whether its expression follows `**` in a call."""
        parent = cell.frame.file.parent(cell.node) if cell.frame and cell.node else None
        return isinstance(parent, ast.keyword) and parent.arg is None

    def holds_tensors(self, cell: Cell) -> bool:
        """Whether it may be a tensor, or a container with one in it."""
        return any(may_be_tensor(part) for part in parts(cell))

    def reads_of(self, cell: Cell) -> tuple[Cell, ...]:
        """The other expressions that give its value."""
        copies = closure([cell], lambda each: each.copies)
        return tuple(copy for copy in copies if copy.role == Role.EXPRESSION and copy.node and copy is not cell)

    @property
    def memory_splits(self) -> tuple[Split, ...]:
        """The tensors that leave the memory which they share with an array, in code that counts on it."""
        placement, ported = self._analysis.placement, self._analysis.porting.files
        return tuple(find_splits(self._flow, placement.sharings, placement.sides.device, ported))

    def bindings(self, frame: Frame, name: str) -> tuple[Cell, ...]:
        """Every definition of a name in this function, or at the top level of this file."""
        return tuple(frame.bindings.get(name, ()))

    def is_changed_in_place(self, cell: Cell) -> bool:
        """Whether its own function writes to its tensor or to a view of it."""
        views = closure([cell], lambda c: [u for u in users(c) if is_alias(u) and u.frame is c.frame])
        return any(view.marks & Mark.MUTATED or view in self._flow.modules.overwritten for view in views)

    def can_repeat(self, node: ast.AST) -> bool:
        """Whether an expression can be written twice without doing anything twice."""
        return dotted_or_indexed(node)

    @property
    def constants(self) -> Mapping[Cell, tuple[Cell, ...]]:
        """The expressions that make an equal tensor each time, by their source or in a run, with what they read."""
        seen = {cell: tuple(inputs) for cell, inputs in self._flow.advice.constants.items()}
        return MappingProxyType(dict.fromkeys(self._decisions.constants, ()) | seen)

    # The devices that the project names itself

    def device_at(self, node: ast.AST, frame: Frame) -> Device | None:
        """How new code at this place can name the device, if it can."""
        return self._analysis.placement.namer.name(node, frame)

    def allows_device_variable(self, frame: Frame) -> bool:
        """Whether this code may use a new global variable of its file."""
        return self._analysis.placement.namer.allows_variable(frame)

    @property
    def device_names(self) -> tuple[DeviceName, ...]:
        """The strings that name the CPU, CUDA or the target."""
        return tuple(self._flow.moves.names)

    @property
    def own_moves(self) -> tuple[Transfer, ...]:
        """The moves and casts of tensors and modules that the project makes itself."""
        return (*self._flow.moves.transfers, *(transfer for _, transfer in self._flow.modules.transfers))

    def names_cuda(self, file: File) -> bool:
        """Whether its program has a string, a method or a tensor type that leads to CUDA."""
        return file in self._with_cuda

    @cached_property
    def _with_cuda(self) -> frozenset[File]:
        named = (name.frame.file for name in self.device_names if str(name.node.value).startswith("cuda"))
        moving = (each.call.frame.file for each in self.own_moves if each.form in ("cuda", "cuda type"))
        return self.programs_with([*named, *moving])

    def has_switch(self, file: File) -> bool:
        """Whether its program chooses the device in a way of its own."""
        return file in self._devices.switched

    @property
    def switched_moves(self) -> tuple[Call, ...]:
        """The moves that follow such a choice."""
        return tuple(transfer.call for transfer in self._devices.switches)

    @property
    def fixed_moves(self) -> tuple[Transfer, ...]:
        """The moves that name the GPU in place, and that nothing guards."""
        return tuple(self._devices.hard_coded)

    def is_gpu_method(self, transfer: Transfer) -> bool:
        """Whether it is `x.cuda()`."""
        return transfer.form == "cuda"

    def is_gpu_constructor(self, transfer: Transfer) -> bool:
        """Whether it is such as `torch.cuda.FloatTensor(3)`."""
        return transfer.form == "cuda type"

    @property
    def fixed_names(self) -> tuple[DeviceName, ...]:
        """The strings that name one device where there should be a choice."""
        return tuple(self._devices.opened.values())

    def word_for_gpu(self, name: DeviceName) -> str | None:
        """What the program compares one of `fixed_names` with, to tell whether it should use the GPU."""
        return self._devices.gpu_words.get(name.node)

    @property
    def fixed_types(self) -> Mapping[ast.Attribute, File]:
        """The GPU's tensor types, where they are named but not called, and nothing guards them."""
        return MappingProxyType({node: frame.file for node, frame in self._devices.cuda_types})

    @property
    def fixed_flags(self) -> Mapping[ast.Constant, File]:
        """The values of constants such as `USE_CUDA = False`."""
        return MappingProxyType(self._devices.flags)

    @property
    def host_autocasts(self) -> tuple[Autocast, ...]:
        """The regions whose autocast is for the host, and whose work is on the device."""
        return tuple(find_autocasts(self._flow, self._analysis.placement.sides.device))

    @property
    def legacy_module_casts(self) -> tuple[tuple[Call, tuple[str, ...]], ...]:
        """The casts of device modules to a host type, each with the names of the types that it may be given."""
        casts = (
            (call, types, self._analysis.models.families.objects(m)) for m, call, types in self._devices.module_casts
        )
        return tuple((call, types) for call, types, modules in casts if any(map(self.module_on_device, modules)))

    # What placement has decided

    @property
    def moves(self) -> tuple[Move, ...]:
        return tuple(self._decisions.moves)

    @property
    def model_moves(self) -> tuple[ModelMove, ...]:
        return tuple(self._decisions.model_moves)

    @property
    def array_moves(self) -> tuple[ArrayMove, ...]:
        return tuple(self._decisions.array_moves)

    @property
    def host_copies(self) -> tuple[HostCopy, ...]:
        return tuple(self._decisions.host_copies)

    @property
    def redraws(self) -> tuple[Redraw, ...]:
        return tuple(self._decisions.redraws)

    @property
    def seeded_fills(self) -> tuple[Call, ...]:
        """The initialisers that give a generator of the host to a weight on the device."""
        return tuple(seeded_on_the_device(self._flow, self._analysis.models, [each.call for each in self.redraws]))

    @property
    def new_buffers(self) -> tuple[tuple[File, ast.AST, str], ...]:
        """The attributes to register as buffers: the file, the target of the assignment, and the name."""
        stores = ((first_store(field), field.name) for field in self._decisions.buffers)
        return tuple((store.frame.file, store.node, name) for store, name in stores if store)

    @property
    def constant_buffers(self) -> tuple[ConstantBuffer, ...]:
        return tuple(self._decisions.constant_buffers)

    @property
    def legacy_casts(self) -> tuple[tuple[Call, str, str], ...]:
        """The casts of device tensors to a host type: the call, the type, and the method that casts to its dtype."""
        return tuple((call, name, operations.LEGACY_TYPES[name]) for call, name in self._decisions.legacy_casts)

    @property
    def legacy_wraps(self) -> tuple[Call, ...]:
        """The calls of a host type's constructor on a device tensor."""
        return tuple(self._decisions.legacy_wraps)

    def undecided(self, *doubts: Doubt) -> tuple[Undecided, ...]:
        return tuple(item for item in self._decisions.undecided if item.doubt in doubts)

    # Models that run only on the host

    def uses_the_gpu(self, file: File) -> bool:
        """Whether its program does, by this migration or already."""
        return self.is_ported(file) or file in self._devices.on_gpu

    def originals_in(self, cell: Cell) -> tuple[Module, ...]:
        """The modules that it holds and, short of the host, those of which they are copies."""
        held = [module for each in self.modules_in(cell) for module in self._analysis.models.families.objects(each)]
        return tuple(closure(held, lambda module: [module.copy_of] if module.copy_of and not module.on_host else []))

    @property
    def conversions(self) -> tuple[Conversion, ...]:
        return tuple(self._flow.modules.conversions)

    @property
    def shared_runs(self) -> Mapping[Call, tuple[Call, ...]]:
        """The forwards of a converted model and of another, with the calls that give their function only the former."""
        return MappingProxyType({call: tuple(callers) for call, callers in self._flow.modules.shared_runs.items()})

    def devices_named_in(self, frame: Frame) -> frozenset[Device] | None:
        """The variables by which a function puts tensors on the device. None if it gets them there in other ways."""
        return devices_named_in(frame, self._flow, self._decisions.moves, self._analysis.placement.sides.device)

    def is_bound_before(self, frame: Frame, name: str) -> bool:
        """Whether this function reads a global that has its last value by the time that the function is defined."""
        bound = frame.file.frame.bindings.get(name, ())
        is_early = all(line_of(cell.node) < line_of(frame.body) for cell in bound)
        return bool(bound) and is_early and name not in frame.bindings and name not in frame.file.reassigned

    # Recurrent layers

    @property
    def recurrent_runs(self) -> tuple[Call, ...]:
        return tuple(self._flow.modules.recurrent_runs)

    @property
    def strided_states(self) -> tuple[Cell, ...]:
        """The expressions, each safe to edit, that make a hidden state on the device non-contiguous."""

        def earlier(cell: Cell) -> list[Cell]:
            if cell.marks & Mark.STRIDED:
                return []
            moved = self._flow.tensors.carried.get(cell)
            return [moved] if moved else sources(cell) if is_alias(cell) else []

        states = (*self._flow.modules.recurrent_states, *self._flow.advice.recurrent_states)
        cells = closure(filter(self.on_device, states), earlier)
        return tuple(
            cell for cell in cells if cell.marks & Mark.STRIDED and self._analysis.placement.sites.takes_a_move(cell)
        )

    @property
    def eval_forwards_without_gradient(self) -> tuple[Call, ...]:
        """The forwards in eval mode of which no gradient is used."""
        return tuple(self._analysis.remedies.no_grad)

    @property
    def eval_forwards_needing_the_mode(self) -> tuple[Call, ...]:
        """The forwards in eval mode whose gradient is used, and whose recurrent layer must stay in that mode."""
        return tuple(self._analysis.remedies.without_cudnn)

    @property
    def idle_mode_switches(self) -> tuple[Call, ...]:
        """The calls of `eval()` and `train()` that make no difference to their model."""
        return tuple(self._analysis.remedies.removed)

    @property
    def layers_to_keep_training(self) -> Mapping[Call, tuple[str, ...]]:
        """Calls of `eval()`, each with the code of the recurrent layers that can go back to training mode after it."""
        return MappingProxyType({call: tuple(names) for call, names in self._analysis.remedies.retrained.items()})

    @property
    def forwards_differentiated_twice(self) -> tuple[Call, ...]:
        return tuple(self._analysis.remedies.twice)
