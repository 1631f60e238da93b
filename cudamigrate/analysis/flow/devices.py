"""Read the moves that a project already makes: where they lead, and what decides that."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from cudamigrate.analysis.flow.fixed_devices import (
    find_hard_coded,
    fixed_flag,
    open_compared_names,
    open_fallbacks,
    open_host_names,
)
from cudamigrate.analysis.flow.forks import forks_with_models
from cudamigrate.analysis.flow.groups import find_groups, starts_of_groups
from cudamigrate.analysis.flow.programs import only_for, only_in_programs_with
from cudamigrate.analysis.flow.spawning import find_forkings
from cudamigrate.analysis.flow.transfers import Devices, Leads, device_names, leads_of, place_loads, place_result
from cudamigrate.analysis.python.model import Call, External
from cudamigrate.analysis.python.reach import programs_running, programs_with
from cudamigrate.analysis.syntax import words_in
from cudamigrate.analysis.tensors.catalog import Catalog
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Switch, Transfer
from cudamigrate.analysis.tensors.values import AVAILABLE, Module


def read_devices(engine: Engine, catalog: Catalog) -> Devices:
    """Also marks the result of each move with where it leads, which only the whole project can tell."""
    devices = Devices()
    transfers = [*engine.moves.transfers, *(transfer for _, transfer in engine.modules.transfers)]
    engine.moves.used.update(name for transfer in transfers for name in device_names(transfer.target))
    ported = [t for _, t in engine.modules.transfers if leads_of(t, devices) is Leads.DEVICE]
    devices.ported = programs_running(transfer.call.frame for transfer in ported)
    _leave_alone(engine, catalog, devices)
    open_host_names(engine, devices)
    open_compared_names(engine, devices)
    open_fallbacks(engine, devices)
    find_hard_coded(engine, transfers, devices)
    for transfer in engine.moves.transfers:
        place_result(engine, transfer, devices)
    for module, transfer in engine.modules.transfers:
        _note_module_move(module, transfer, devices)
    moving_data = (t.call.frame.file for t in engine.moves.transfers if not leads_of(t, devices).is_a_cast)
    devices.half_ported = devices.ported - programs_with(moving_data) - devices.managed
    place_loads(engine, devices)
    moving = (t.call.frame for t in transfers if t.call.frame.live and leads_of(t, devices) is Leads.DEVICE)
    devices.on_gpu = programs_with(frame.file for frame in moving) - devices.managed
    devices.on_gpu |= programs_with(each.call.frame.file for each in engine.modules.handovers if each.call.frame.live)
    devices.closed = [each for each in engine.moves.switches if each.call.frame.live and _is_closed(each, devices)]
    devices.switched = programs_running(t.call.frame for t in devices.switches)
    return devices


def _leave_alone(engine: Engine, catalog: Catalog, devices: Devices) -> None:
    """Find the programs whose models something else places, or that nothing can place."""
    devices.managers = {call.frame.file: name.rpartition(".")[0] for name, call in _calls(engine, catalog.managers)}
    settled = devices.ported | programs_with(devices.managers)
    leaving, starts = [call for _, call in _calls(engine, catalog.leaving)], starts_of_groups(engine)
    devices.unported = [call for call in leaving if call.frame.file not in settled]
    devices.groups = find_groups(engine, [start for start in starts if start.frame.file not in settled])
    devices.forkings = list(find_forkings(engine, forks_with_models(engine)))
    portable = {group.start for group in devices.groups if group.obstacle is None}
    choosing = (*_default_device_calls(engine.code.calls), *leaving, *(set(starts) - portable))
    forking = (call for each in devices.forkings if each.obstacle for call in each.calls)
    devices.managed = only_in_programs_with([*devices.managers, *(c.frame.file for c in choosing)], engine.files)
    devices.managed |= only_for([call.frame.file for call in forking], engine.files)


def _calls(engine: Engine, starts: tuple[str, ...]) -> Iterator[tuple[str, Call]]:
    for name, calls in engine.code.calls.items():
        yield from ((name, call) for call in calls if call.frame.live) if name.startswith(starts) else ()


def _is_closed(switch: Switch, devices: Devices) -> bool:
    call = switch.call
    given = call.keywords.get(switch.keyword)
    if given is None:
        return switch.is_closed_by_default and not call.double_stars
    names, node = device_names(given), call.argument_node(-1, switch.keyword)
    if names and len(names) == len(given.values):
        return not any(map(devices.reaches_gpu, names))
    return node is not None and ast.unparse(node) in map(repr, switch.closed)


def _default_device_calls(calls: Mapping[str, list[Call]]) -> Iterator[Call]:
    def says(call: Call, device: str) -> bool:
        return any(device in word for word in words_in(call.node))

    yield from calls.get("torch.cuda.set_device", ())
    yield from (call for call in calls.get("torch.set_default_device", ()) if not says(call, "cpu"))
    yield from (c for c in calls.get("torch.set_default_tensor_type", ()) if says(c, "cuda") and not says(c, "cpu"))


def _note_module_move(module: Module, transfer: Transfer, devices: Devices) -> None:
    leads = leads_of(transfer, devices)
    if leads in (Leads.DEVICE, Leads.FOLLOWS):
        devices.moved[module] = None
        if _is_switched(transfer, devices):
            devices.switches.append(transfer)
    if leads is Leads.HOST_TYPE and transfer.target is not None:
        types = (
            value.name.rpartition(".")[2] if isinstance(value, External) else "" for value in transfer.target.values
        )
        devices.module_casts.append((module, transfer.call, tuple(types)))
    if leads.is_a_cast or "dtype" in transfer.call.keywords:
        devices.cast.add(module)


def _is_switched(transfer: Transfer, devices: Devices) -> bool:
    names = device_names(transfer.target)
    guards = [guard for guard in (transfer.call.guard, *(name.guard for name in names)) if guard is not None]
    if any(not guard.cell.holds_only(AVAILABLE) and fixed_flag(guard) is None for guard in guards):
        return True
    if transfer.target is None or transfer.form == "type" or leads_of(transfer, devices) is Leads.FOLLOWS:
        return False
    if transfer.form == "cuda":
        return transfer.call.literal(0, "device") != 0
    unusual = any(name.node.value not in ("cpu", "cuda", "cuda:0") for name in names)
    chosen = any(not name.is_gpu and name.node not in devices.opened and name.guard is None for name in names)
    return unusual or chosen or len(names) != len(transfer.target.values)
