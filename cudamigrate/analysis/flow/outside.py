"""Calls of functions from outside the project, routed by their dotted names."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from cudamigrate.analysis.api import layers, libraries, tensors
from cudamigrate.analysis.flow import (
    attributes,
    containers,
    distributions,
    higher_order,
    host_calls,
    loaders,
    module_calls,
    operators,
    tensor_calls,
)
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import AttributeUse, Bond
from cudamigrate.analysis.flow.frames import Call
from cudamigrate.analysis.flow.functions import call_unknown
from cudamigrate.analysis.flow.graph import (
    BATCH,
    DEVICE,
    HOST_GENERATOR,
    NUMBER,
    OPTIMIZER,
    OPTIONS,
    TENSOR,
    TEXT,
    UNKNOWN,
    Mark,
    Value,
)
from cudamigrate.analysis.flow.values import Checkpoint, Class, DeviceName, External, Function, Instance, Package

_LITERAL_START = re.compile(r"""f?["'](\w[\w.]*)""")


def call_external(engine: Engine, name: str, call: Call) -> None:
    if not call.first_time(name):
        return
    if name in libraries.WATCHED_CALLS:
        engine.facts.calls.setdefault(name, []).append(call)
    root = name.partition(".")[0]
    if (handler := _FUNCTIONS.get(name)) or (handler := higher_order.FUNCTIONS.get(name)):
        handler(engine, call)
    elif root == "operator" and (operator := libraries.OPERATORS.get(name)) and len(call.args) == 2:
        result = engine.cell(call.node, call.frame)
        operators.binary(engine, operator, call.args[0], call.args[1], result, call.frame)
        engine.copy(result, call.result)
    elif root in ("torch", "torchvision", "einops") and _call_torch(engine, name, call):
        pass
    elif root in libraries.HOST_ONLY:
        host_calls.function(engine, call, name)
    elif name in libraries.COLLECTS:
        containers.collect(engine, call, name)
    elif name in libraries.MAPPINGS:
        containers.mapping(engine, call, name)
    elif name in libraries.COUNTS:
        engine.box("iterator", call.result, extra=engine.constant(NUMBER))
    elif name in libraries.PASSES_THROUGH and call.args:
        engine.copy(call.args[0], call.result)
    elif root in libraries.NUMBER_MODULES or name.removeprefix("builtins.") in libraries.NUMBER_BUILTINS:
        engine.add(call.result, NUMBER)
    elif name.removeprefix("builtins.") in libraries.TEXT_BUILTINS:
        engine.add(call.result, TEXT)
    elif name.startswith(layers.MODEL_MAKERS) or _is_pretrained_model(name):
        module_calls.new_layer(engine, call, layers.UNKNOWN_LAYER)
    else:
        call_unknown(engine, call)


def _is_pretrained_model(name: str) -> bool:
    owner, _, function = name.rpartition(".")
    return name.startswith("transformers.") and function == "from_pretrained" and ("Model" in owner or "For" in owner)


def _call_torch(engine: Engine, name: str, call: Call) -> bool:
    namespace, _, function = name.rpartition(".")
    if function == "from_pretrained" and namespace.startswith("torch.nn."):
        module_calls.new_layer(engine, call, namespace.rpartition(".")[2])
    elif function in tensors.LEGACY_TYPES and namespace in ("torch", "torch.cuda", "torch.sparse"):
        tensor_calls.legacy_constructor(engine, call, function, on_gpu=namespace == "torch.cuda")
    elif function in ("Variable", "Parameter", "Buffer"):
        tensor_calls.wrap(engine, call, parameter=function != "Variable")
    elif namespace == "torch.nn.init":
        tensor_calls.initialise(engine, call, function)
    elif function in layers.PARALLEL:
        module_calls.wrap(engine, call)
    elif name in layers.WRAPPERS:
        _wrap(engine, call, name)
    elif namespace.startswith("torch.nn") and (function[:1].isupper() or function == "?") and "utils" not in namespace:
        module_calls.new_layer(engine, call, function)
    elif namespace.startswith("torch.distributions"):
        distributions.construct(engine, call, function)
    elif namespace.startswith("torch.optim") and "lr_scheduler" not in namespace:
        engine.add(call.result, OPTIMIZER)
        engine.facts.optimizers.append((call, function))
    elif namespace.startswith("torch.utils.data") and function in _DATA:
        _DATA[function](engine, call)
    elif name.startswith(libraries.IMAGE_DATASETS) and function[:1].isupper():
        loaders.image_dataset(engine, call)
    elif name.startswith(libraries.TRANSFORMS) and function[:1].isupper():
        loaders.transform(engine, call)
        makes_tensor = function in ("Compose", "ToTensor", "PILToTensor")
        engine.add(call.result, engine.external("torchvision.transforms.applied") if makes_tensor else UNKNOWN)
    elif name == "torchvision.transforms.applied":
        engine.add(call.result, BATCH)
        call.result.marks |= Mark.BORN
    elif function in tensors.HOST_FACTORIES or (
        function in tensors.FACTORIES | tensors.RANDOM_FACTORIES and namespace.startswith("torch")
    ):
        tensor_calls.factory(engine, call, function)
    elif function in ("make_grid", "rearrange", "repeat", "reduce") and call.args:
        tensor_calls.compute(engine, call, "reshape", call.args[:1])
    elif function in ("parameters_to_vector", "vector_to_parameters"):
        tensor_calls.compute(engine, call, "cat", call.args)
    elif namespace in tensors.NAMESPACES:
        if function == "normal" and ("size" in call.keywords or len(call.args) > 2):
            tensor_calls.born(engine, call, function, takes_device=True, random=True)
        else:
            given = [cell for cell in engine.arguments(call) if cell is not call.keywords.get("device")]
            tensor_calls.compute(engine, call, function, given)
    else:
        return False
    return True


def _wrap(engine: Engine, call: Call, name: str) -> None:
    if not call.args:
        engine.add(call.result, UNKNOWN)
        return
    engine.copy(call.args[0], call.result)
    if name == "torch.jit.trace" and (example := call.argument(1, "example_inputs")):
        inner = call.inner([example], engine.cell())
        engine.call(call.args[0], inner)


def _device(engine: Engine, call: Call) -> None:
    def arrives(value: Value) -> None:
        if isinstance(value, DeviceName):
            value.is_used = True
            engine.add(call.result, value)
        else:
            engine.add(call.result, DEVICE)
            call.result.marks |= 0 if value is DEVICE else Mark.ON_DEVICE

    if named := call.argument(0, "type", "device"):
        engine.link(named, call.result)
        engine.watch(named, arrives)


def _load(engine: Engine, call: Call) -> None:
    module = Instance(None, layers.UNKNOWN_LAYER, call.node if isinstance(call.node, ast.Call) else None, call.frame)
    engine.facts.loads.append((call, module))
    engine.add(call.result, BATCH)
    engine.add(call.result, Checkpoint(module))
    call.result.marks |= Mark.OPAQUE


def _save(engine: Engine, call: Call) -> None:
    if saved := call.argument(0, "obj"):
        engine.watch(saved, lambda v: engine.add(engine.pickled, v) if isinstance(v, Instance) else None)


def _unpickle(engine: Engine, call: Call) -> None:
    engine.add(call.result, UNKNOWN)
    engine.copy(engine.pickled, call.result)


def _field(engine: Engine, call: Call) -> None:
    """The default of a dataclass's field."""
    if default := call.keywords.get("default"):
        engine.copy(default, call.result)
    if factory := call.keywords.get("default_factory"):
        engine.call(factory, call.inner([], call.result))


def _backward(engine: Engine, call: Call) -> None:
    if call.args:
        engine.each_part(call.args[0], lambda part: engine.facts.backwards.append((part, call)))


def _clip(engine: Engine, call: Call) -> None:
    engine.add(call.result, TENSOR)
    call.result.marks |= Mark.DERIVED | Mark.SCALAR
    if weights := call.argument(0, "parameters"):
        engine.each_part(weights, engine.facts.gradient_reads.append)
        engine.meet(call.node, call.frame, [weights], Bond.INDEX, call.result)


def _namespace_values(engine: Engine, call: Call, package: Package | None) -> None:
    """A name chosen at run time may be any class of that namespace, or any function of another file's."""
    wanted = (Class,) if package is None else (Class, Function)
    found = engine.cell()
    engine.all_members(package or call.frame.file, found)
    engine.watch(found, lambda value: engine.add(call.result, value) if isinstance(value, wanted) else None)


def _getattr(engine: Engine, call: Call) -> None:
    if len(call.args) < 2:
        return
    owner, name = call.args[0], call.literal(1)
    for default in call.args[2:]:
        engine.copy(default, call.result)

    def arrives(value: Value) -> None:
        if isinstance(value, Package):
            _namespace_values(engine, call, value)
        elif isinstance(value, External):
            engine.add(call.result, engine.external(f"{value.name}.?"))
        elif isinstance(value, Instance) and value.cls is not None:
            engine.copy(attributes.any_field(engine, value.cls), call.result)
        else:
            engine.add(call.result, UNKNOWN)

    if owner.node is not None and call.frame.file.code(owner.node) == "sys.modules[__name__]":
        _namespace_values(engine, call, None)
    elif isinstance(name, str):
        _note_name(engine, call)
        engine.read_attribute(owner, name, call.result, call.frame)
    else:
        engine.watch(owner, arrives)


def _note_name(engine: Engine, call: Call) -> None:
    name, node = call.literal(1), call.argument_node(1)
    if isinstance(name, str) and name in layers.NEEDED_FOR_A_MOVE and node is not None:
        engine.facts.attributes.append(AttributeUse(node, name, call.args[0], call.frame))


def _setattr(engine: Engine, call: Call) -> None:
    if len(call.args) == 3:
        name = call.literal(1)
        _note_name(engine, call)
        engine.write_attribute(
            call.args[0], name if isinstance(name, str) else "*", call.args[2], call.node, call.frame
        )


def _vars(engine: Engine, call: Call) -> None:
    if call.args:
        engine.read_attribute(call.args[0], "__dict__", call.result, call.frame)


def _import_module(engine: Engine, call: Call) -> None:
    node = call.argument_node(0, "name")
    name = _LITERAL_START.match(call.frame.file.code(node)) if node is not None else None
    if name and (name[1].endswith(".") or isinstance(node, ast.Constant)):
        engine.import_by_name(call.frame.file, name[1], call.result)
    else:
        engine.add(call.result, UNKNOWN)


def _evaluate(engine: Engine, call: Call) -> None:
    _namespace_values(engine, call, None)


def _globals(engine: Engine, call: Call) -> None:
    box = engine.box("dict", call.result)
    _evaluate(engine, call.inner([], box.extra))


def _print(engine: Engine, call: Call) -> None:
    engine.facts.escapes += call.args


def _generator(engine: Engine, call: Call) -> None:
    on_host = not (call.args or call.keywords) or call.literal(0, "device") == "cpu"
    engine.add(call.result, HOST_GENERATOR if on_host else UNKNOWN)


def _parser(engine: Engine, call: Call) -> None:
    engine.add(call.result, OPTIONS)


def _namespace(engine: Engine, call: Call) -> None:
    containers.mapping(engine, call, "dict")


_DATA: dict[str, Callable[[Engine, Call], None]] = {
    "DataLoader": loaders.loader,
    "TensorDataset": loaders.tensor_dataset,
    "random_split": loaders.split,
    "ConcatDataset": loaders.concatenate,
}
_FUNCTIONS: dict[str, Callable[[Engine, Call], None]] = {
    **containers.FUNCTIONS,
    "torch.device": _device,
    "torch.Generator": _generator,
    "torch.manual_seed": lambda engine, call: engine.add(call.result, HOST_GENERATOR),
    "torch.get_default_dtype": lambda engine, call: engine.add(call.result, engine.external("torch.dtype")),
    "torch.load": _load,
    **dict.fromkeys(("torch.save", "pickle.dump", "pickle.dumps"), _save),
    **dict.fromkeys(("pickle.load", "pickle.loads"), _unpickle),
    "dataclasses.field": _field,
    "torch.autograd.grad": tensor_calls.gradients,
    "torch.autograd.backward": _backward,
    "torch.nn.utils.clip_grad_norm_": _clip,
    "torch.nn.utils.clip_grad_value_": _clip,
    "torch_geometric.loader.DataLoader": loaders.loader,
    "copy.deepcopy": module_calls.deep_copy,
    "builtins.getattr": _getattr,
    "builtins.setattr": _setattr,
    "builtins.eval": _evaluate,
    "builtins.globals": _globals,
    "builtins.print": _print,
    "argparse.ArgumentParser": _parser,
    "builtins.vars": _vars,
    "importlib.import_module": _import_module,
    **dict.fromkeys(libraries.NAMESPACES, _namespace),
}
