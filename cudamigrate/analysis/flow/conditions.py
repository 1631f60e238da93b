"""What a condition says: whether a GPU is in use, or what type a name has."""

from __future__ import annotations

import ast
import re

_ABOUT_GPU = re.compile(r"cuda|gpu|accel", re.IGNORECASE)
_NEGATED = re.compile(r"(^|_)(no|not|disable|without)_?(cuda|gpu|accel)", re.IGNORECASE)


def _last_name(node: ast.expr) -> str:
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("is_available", "device_count"):
            return _last_name(node.func.value)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "get" and node.args:
            return _last_name(node.args[0])
        return _last_name(node.args[0]) if _last_name(node.func) == "len" and node.args else _last_name(node.func)
    if isinstance(node, ast.Subscript):
        return _last_name(node.slice)
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _compared(test: ast.Compare) -> int:
    operator, other = test.ops[0], test.comparators[0]
    sign = -1 if isinstance(operator, ast.NotEq | ast.IsNot | ast.NotIn) else 1
    if isinstance(other, ast.Constant) and isinstance(other.value, str):
        return sign if other.value.startswith(("cuda", "gpu")) else -sign if other.value == "cpu" else 0
    subject = gpu_sense(test.left)
    try:
        bound = ast.literal_eval(other) if subject else ...
    except (ValueError, TypeError):
        return 0
    if bound not in (None, 0, -1) and bound is not True:
        return 0
    if isinstance(operator, ast.Gt | ast.GtE):
        return subject
    if isinstance(operator, ast.Lt | ast.LtE):
        return -subject
    return subject * sign * (1 if bound is True else -1)


def gpu_sense(test: ast.expr) -> int:
    """1 if the test is true when a GPU is used, -1 if it is false then, and 0 if it is about something else."""
    if isinstance(test, ast.UnaryOp):
        return -gpu_sense(test.operand) if isinstance(test.op, ast.Not) else 0
    if isinstance(test, ast.BoolOp):
        senses = {gpu_sense(value) for value in test.values} - {0}
        return senses.pop() if len(senses) == 1 else 0
    if isinstance(test, ast.Compare):
        return _compared(test)
    name = _last_name(test)
    if not _ABOUT_GPU.search(name) or "multi" in name.lower():
        return 0
    return -1 if _NEGATED.search(name) else 1


def type_tests(test: ast.expr, outcome: bool) -> list[tuple[str, ast.expr | str, bool]]:
    """What holds when the test has this outcome: a name, a type (or "None", or "Tensor"), and whether it has it."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return type_tests(test.operand, not outcome)
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == outcome:
        return [found for value in test.values for found in type_tests(value, outcome)]
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
        left, other = test.left, test.comparators[0]
        holds = outcome == isinstance(test.ops[0], ast.Is | ast.Eq)
        if isinstance(left, ast.Name) and isinstance(other, ast.Constant) and other.value is None:
            return [(left.id, "None", holds)]
        if isinstance(left, ast.Call) and _last_name(left.func) == "type" and left.args:
            return [(left.args[0].id, other, holds)] if isinstance(left.args[0], ast.Name) else []
    if isinstance(test, ast.Call) and test.args and isinstance(test.args[0], ast.Name):
        function = _last_name(test.func)
        if function == "is_tensor":
            return [(test.args[0].id, "Tensor", outcome)]
        if function == "isinstance" and len(test.args) == 2:
            return [(test.args[0].id, test.args[1], outcome)]
    return []
