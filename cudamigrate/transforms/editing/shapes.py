"""The libcst transforms that rules are made of. Each takes a node and returns its replacement.

libcst is slow to import and most runs of a hook edit nothing, so each function imports it when it is called.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import libcst as cst

Transform = Callable[["cst.BaseExpression"], "cst.BaseExpression"]


@lru_cache(maxsize=256)
def parse(code: str) -> cst.BaseExpression:
    """Parentheses let it span lines; they are taken off again."""
    import libcst as cst

    node = cst.parse_expression(f"({code})")
    return node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])


def code_of(node: cst.CSTNode) -> str:
    import libcst as cst

    return cst.Module([]).code_for_node(node)


def _argument(code: str) -> cst.Arg:
    import libcst as cst

    keyword, equals, value = code.partition("=")
    if equals and keyword.isidentifier():
        return cst.Arg(parse(value), cst.Name(keyword), cst.AssignEqual(*[cst.SimpleWhitespace("")] * 2))
    return cst.Arg(parse(code))


def _atom(node: cst.BaseExpression) -> cst.BaseExpression:
    import libcst as cst

    if node.lpar or isinstance(node, cst.Name | cst.Attribute | cst.Call | cst.Subscript | cst.List | cst.ListComp):
        return node
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def method(name: str, *arguments: str) -> Transform:
    """`x` becomes `x.name(arguments)`."""
    import libcst as cst

    return lambda node: cst.Call(cst.Attribute(_atom(node), cst.Name(name)), [_argument(code) for code in arguments])


def attribute(name: str) -> Transform:
    """`x` becomes `x.name`."""
    import libcst as cst

    return lambda node: cst.Attribute(_atom(node), cst.Name(name))


def passed_to(function: str, *arguments: str) -> Transform:
    """`x` becomes `function(x, arguments)`."""
    import libcst as cst

    return lambda node: cst.Call(parse(function), [cst.Arg(node), *(_argument(code) for code in arguments)])


def each(variable: str, item: str, *, as_tuple: bool = False) -> Transform:
    """`xs` becomes `[item for variable in xs]`, or `tuple(item for variable in xs)`."""
    import libcst as cst

    def transform(node: cst.BaseExpression) -> cst.BaseExpression:
        loop = cst.CompFor(cst.Name(variable), _atom(node))
        if as_tuple:
            return cst.Call(cst.Name("tuple"), [cst.Arg(cst.GeneratorExp(parse(item), loop, lpar=[], rpar=[]))])
        return cst.ListComp(parse(item), loop)

    return transform


def provided(test: str, otherwise: str, *, enclose: bool) -> Transform:
    """`x` becomes `x if test else otherwise`."""
    import libcst as cst

    def transform(node: cst.BaseExpression) -> cst.BaseExpression:
        choice = cst.IfExp(parse(test), node, parse(otherwise))
        return _atom(choice) if enclose else choice

    return transform


def then(*transforms: Transform) -> Transform:
    def transform(node: cst.BaseExpression) -> cst.BaseExpression:
        for step in transforms:
            node = step(node)
        return node

    return transform


def replaced_by(code: str) -> Transform:
    return lambda node: parse(code)


def with_argument(code: str) -> Transform:
    """Add a last argument to a call, laid out as the others are."""
    import libcst as cst

    def transform(node: cst.BaseExpression) -> cst.BaseExpression:
        call, added = cst.ensure_type(node, cst.Call), _argument(code)
        if not call.args:
            return call.with_changes(args=[added])
        *others, last = call.args
        added = added.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
        spacing = others[-1].comma if others else None
        if isinstance(last.comma, cst.Comma) and isinstance(last.comma.whitespace_after, cst.ParenthesizedWhitespace):
            # One argument a line: the new one gets a line too, and a comment stays with its argument.
            model = spacing.whitespace_after if isinstance(spacing, cst.Comma) else call.whitespace_before_args
            ending = last.comma.whitespace_after
            if isinstance(model, cst.ParenthesizedWhitespace):
                spacing = cst.Comma(whitespace_after=ending.with_changes(last_line=model.last_line))
                added = added.with_changes(
                    comma=cst.Comma(whitespace_after=ending.with_changes(first_line=cst.TrailingWhitespace()))
                )
                return call.with_changes(args=[*others, last.with_changes(comma=spacing), added])
        plain = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
        last = last.with_changes(comma=plain, whitespace_after_arg=cst.SimpleWhitespace(""))
        return call.with_changes(args=[*others, last, added])

    return transform


def without_keyword(name: str) -> Transform:
    import libcst as cst

    def transform(node: cst.BaseExpression) -> cst.BaseExpression:
        call = cst.ensure_type(node, cst.Call)
        kept = [argument for argument in call.args if not (argument.keyword and argument.keyword.value == name)]
        if kept and kept[-1] is not call.args[-1]:
            last = call.args[-1]
            kept[-1] = kept[-1].with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
        return call.with_changes(args=kept)

    return transform


def other_method(name: str, *arguments: str, keep: tuple[str, ...] = ()) -> Transform:
    """`x.old(...)` becomes `x.name(arguments)`, with those of its keywords that `keep` names."""
    import libcst as cst

    def transform(node: cst.BaseExpression) -> cst.BaseExpression:
        call = cst.ensure_type(node, cst.Call)
        kept = [argument for argument in call.args if argument.keyword and argument.keyword.value in keep]
        function = cst.ensure_type(call.func, cst.Attribute).with_changes(attr=cst.Name(name))
        return call.with_changes(func=function, args=[*(_argument(code) for code in arguments), *kept])

    return transform


def renamed(name: str) -> Transform:
    """Another name for an attribute, or in a string that names one."""
    import libcst as cst

    def transform(node: cst.BaseExpression) -> cst.BaseExpression:
        if isinstance(node, cst.SimpleString):
            return node.with_changes(value=f"{node.prefix}{node.quote}{name}{node.quote}")
        return cst.ensure_type(node, cst.Attribute).with_changes(attr=cst.Name(name))

    return transform


def only_argument(node: cst.BaseExpression) -> cst.BaseExpression:
    """`f(x)` becomes `x`."""
    import libcst as cst

    return _atom(cst.ensure_type(node, cst.Call).args[0].value)


def as_buffer(statement: str, quote: str) -> tuple[str, str]:
    """`self.name = value` as a call of `register_buffer`, and the part of it that was there before."""
    import libcst as cst

    line = cst.ensure_type(cst.parse_statement(statement), cst.SimpleStatementLine)
    assignment = cst.ensure_type(line.body[0], cst.Assign)
    target = cst.ensure_type(assignment.targets[0].target, cst.Attribute)
    arguments = [
        _argument(f"{quote}{target.attr.value}{quote}"),
        cst.Arg(assignment.value),
        _argument("persistent=False"),
    ]
    call = cst.Call(cst.Attribute(target.value, cst.Name("register_buffer")), arguments)
    return code_of(call), code_of(assignment.value)
