"""`torch.distributions`. A distribution lives where its parameters do."""

from __future__ import annotations

from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import Bond
from cudamigrate.analysis.flow.frames import Call
from cudamigrate.analysis.flow.graph import DISTRIBUTION, HOST_DISTRIBUTION, NUMBER, TENSOR, Mark, Value


def construct(engine: Engine, call: Call, name: str) -> None:
    result, arguments = call.result, engine.arguments(call)
    if name[:1].islower():
        engine.add(result, TENSOR)
        result.marks |= Mark.DERIVED
    elif arguments and all(cell.marks & Mark.CONSTANT and NUMBER in cell.values for cell in arguments):
        engine.add(result, HOST_DISTRIBUTION)
        engine.facts.plain_distributions[result] = name
        return
    else:
        engine.add(result, DISTRIBUTION)
        engine.facts.distributions[result] = name
    engine.meet(call.node, call.frame, arguments, Bond.STRICT, result)


def method(engine: Engine, call: Call, kind: Value, name: str) -> None:
    receiver, result = call.receiver, call.result
    if receiver is None:
        return
    if name == "expand":
        engine.add(result, kind)
        engine.link(receiver, result)
        return
    engine.add(result, TENSOR)
    result.marks |= Mark.OTHER_DTYPE
    draws = name in ("sample", "rsample", "sample_n")
    if kind is HOST_DISTRIBUTION and (draws or not call.args):
        result.marks |= Mark.BORN
    elif kind is HOST_DISTRIBUTION:
        engine.facts.host_densities.append(call)
    elif draws:
        engine.link(receiver, result)
        engine.facts.draws.append((receiver, call))
        result.marks |= Mark.DERIVED | (Mark.DETACHED if name == "sample" else 0)
    else:
        engine.meet(call.node, call.frame, [receiver, *call.args], Bond.STRICT, result)
        result.marks |= Mark.DERIVED
