"""What the text of a function says about it, before anything is spent on following it."""

from __future__ import annotations

import ast
import re

from cudamigrate.analysis.api import tensors
from cudamigrate.analysis.flow.frames import File
from cudamigrate.analysis.flow.values import External, Function, Instance

_CALL = re.compile(r"(?<![\w.])(\w+)(?:\.forward)?\(")
_MAKERS = tensors.FACTORIES | tensors.RANDOM_FACTORIES | tensors.HOST_FACTORIES | tensors.CPU_ONLY
_CALLED = _MAKERS | tensors.names("numpy backward grad pack_padded_sequence cuda type")
_WORTH_FOLLOWING = re.compile(rf"\.(?:(?:{'|'.join(sorted(_CALLED))})\(|(?:cuda|cpu|to)\b(?!\())")
_ALSO_WORTH_FOLLOWING = ("Tensor(", "np.", "plt.")
"""Library code without any of these has nothing to change."""


class Signs:
    def __init__(self) -> None:
        self._known: dict[ast.AST, bool] = {}
        self._words: dict[File, list[str]] = {}

    def is_worth_following(self, function: Function) -> bool:
        if function.node not in self._known:
            file = function.outer.file
            code = file.code(function.node)
            found = any(word in code for word in self._words_of(file)) or _WORTH_FOLLOWING.search(code)
            self._known[function.node] = bool(found)
        return self._known[function.node]

    def _words_of(self, file: File) -> list[str]:
        """A file may import torch's functions under their bare names."""
        if file not in self._words:
            names = (name.rpartition(".")[2] for name in file.libraries if name.startswith("torch."))
            bare = _CALLED if any(isinstance(star, External) for star in file.stars) else _CALLED.intersection(names)
            self._words[file] = [*_ALSO_WORTH_FOLLOWING, *(f"{name}(" for name in bare)]
        return self._words[file]


def is_entry_point(function: Function) -> bool:
    """Whether it builds an optimizer, and takes no more than a configuration."""
    file = function.outer.file
    code = file.code(function.node) if "optim" in file.source.text else ""
    return "optim." in code and ".parameters()" in code and len(function.defaults) >= _arity(function)


def runs_a_global_model(function: Function) -> bool:
    """Whether it calls a model that its own script has built."""
    top = function.outer
    if top.function is not None or top.file.importers:
        return False
    for name in set(_CALL.findall(top.file.code(function.node))) & top.bindings.keys():
        if any(isinstance(value, Instance) and value.is_module for cell in top.bindings[name] for value in cell.values):
            return True
    return False


def _arity(function: Function) -> int:
    """How many arguments beyond a configuration it takes."""
    arguments = function.node.args
    return len(arguments.posonlyargs) + len(arguments.args) - 1
