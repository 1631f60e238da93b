"""Lock-step: one run writes down its weights and gradients at every step, and another checks its own and takes those.

The exchange comes right after `backward`. The follower then updates from the leader's weights with the leader's
gradients, by an optimizer or by hand, and the next exchange checks that update. So rounding cannot pile up.
"""

from __future__ import annotations

import contextlib
import ctypes
import io
import itertools
import marshal
import math
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ..journal import Journal
from ..tensors import bare

Target = tuple[torch.Tensor, "torch.Tensor | None"]
"""What a step differentiated by, and the gradient."""

_MOST_BYTES = 4 * 2**30
_SAMPLES = 8
_SIGMAS = 4
_FAINT = 1e-3
"""A gradient this much smaller than the largest may be rounding alone, as that of a bias before a batch norm is."""


class _Raw(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    weights: bytes
    gradient: bytes

    @classmethod
    def of(cls, target: Target) -> _Raw:
        tensor, gradient = target
        given = b"" if gradient is None else _bytes(bare(gradient).to(tensor.dtype))
        return cls(tuple(tensor.shape), str(tensor.dtype)[len("torch.") :], _bytes(tensor), given)

    def tensor(self, data: bytes) -> torch.Tensor:
        return torch.frombuffer(bytearray(data), dtype=getattr(torch, self.dtype))

    def numbers(self, data: bytes) -> torch.Tensor:
        """Zeros for a gradient that is missing."""
        values = self.tensor(data or bytes(len(self.weights)))
        values = torch.view_as_real(values).flatten() if values.is_complex() else values
        return (values.float() if values.element_size() < 4 else values).nan_to_num_(0, 0, 0)

    def signature(self) -> torch.Tensor:
        parts = []
        for values in map(self.numbers, (self.weights, self.gradient)):
            samples = values[:: len(values) // _SAMPLES | 1][:_SAMPLES]
            parts.append(torch.cat([samples, values.new_tensor([float(values.mean()), _size(values)])]).double())
        return torch.stack(parts)


def _bytes(tensor: torch.Tensor) -> bytes:
    if tensor.numel() * tensor.element_size() >= 2**31:
        raise ValueError("the tensor is too large for one string")
    values = bare(tensor).to_dense().cpu().resolve_conj().resolve_neg().contiguous()
    if not values.data_ptr():
        raise ValueError("the tensor has no memory of its own")
    return ctypes.string_at(values.data_ptr(), values.numel() * values.element_size())


class _Side:
    def __init__(self, folder: str, claims: str, journal: Journal) -> None:
        self._folder, self._claims, self._journal = folder, claims, journal
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._path, self._position, self._lock = "", 0, threading.Lock()
        self._is_over = False

    def _claim(self) -> str:
        """A name for this process that is the same in every run."""
        for number in itertools.count():
            name = "-".join(map(str, [number, *self._journal.order()[1:]]))
            with contextlib.suppress(FileExistsError):
                os.mkdir(os.path.join(self._claims, f"steps-{name}"))
                break
        return name

    def step(self, targets: Sequence[Target], site: tuple[str, int] | None) -> None:
        with self._lock, torch._C.DisableTorchFunction():
            self._path = self._path or os.path.join(self._folder, self._claim())
            readable = []
            for target in () if self._is_over else targets:
                with contextlib.suppress(RuntimeError, ValueError):  # Under `torch.func`, or too large.
                    if target[0].layout == torch.strided and target[0].numel():
                        readable.append((target, _Raw.of(target)))
            self._exchange(readable, site)

    def _exchange(self, mine: list[tuple[Target, _Raw]], site: tuple[str, int] | None) -> None:
        raise NotImplementedError


class Leader(_Side):
    def _exchange(self, mine: list[tuple[Target, _Raw]], site: tuple[str, int] | None) -> None:
        self._position += sum(len(raw.weights) + len(raw.gradient) for _, raw in mine)
        with contextlib.suppress(OSError):
            if not self._is_over and self._position < min(_MOST_BYTES, shutil.disk_usage(self._folder).free // 2):
                with io.BufferedWriter(io.FileIO(self._path, "a")) as file:
                    file.write(marshal.dumps([tuple(raw) for _, raw in mine]))
                return
        self._is_over = True


@dataclass
class _Updates:
    """One tensor's updates so far, and how the follower's errors lie along them."""

    before: _Raw
    along: float = 0.0
    scatter: float = 0.0
    length: float = 0.0

    def add(self, error: torch.Tensor, update: torch.Tensor) -> float:
        """By what share the updates are too long or too short. Rounding leans neither way, and so cancels."""
        terms = error * update
        self.along += float(terms.sum())
        self.scatter += _length(terms) ** 2
        self.length += _length(update) ** 2
        return max(0.0, abs(self.along) - _SIGMAS * math.sqrt(self.scatter)) / self.length if self.length else 0.0


class Follower(_Side):
    def _begin(self) -> None:
        super()._begin()
        self._updates: Any = WeakIdKeyDictionary()
        self._steepest = 0.0

    def _read(self) -> list[_Raw] | None:
        try:
            with io.BufferedReader(io.FileIO(self._path)) as file:
                file.seek(self._position)
                found = marshal.load(file)
                self._position = file.tell()
        except (OSError, EOFError, ValueError):
            return None
        return [_Raw(*raw) for raw in found]

    def _exchange(self, mine: list[tuple[Target, _Raw]], site: tuple[str, int] | None) -> None:
        theirs = self._read()
        self._is_over = theirs is None
        pairs = list(_paired(mine, theirs or []))
        if any(own != other for _, own, other in pairs):
            self._steepest = max(self._steepest, *(_size(other.numbers(other.gradient)) for _, _, other in pairs))
        worst: dict[str, tuple[float, tuple[int, ...]]] = {}
        for (tensor, gradient), own, other in pairs:
            updates = self._updates.get(tensor)
            if updates and updates.before.shape != other.shape:
                updates = None
            if own != other:
                for measure, gap in self._gaps(own, other, updates).items():
                    worst[measure] = max(worst.get(measure, (0.0, ())), (gap, other.shape))
                _give(gradient, other, other.gradient)
                # A tensor that is made anew for each step has no update to check, so its errors are left to add up.
                if updates or isinstance(tensor, torch.nn.Parameter):
                    _give(tensor, other, other.weights)
            if tensor.is_leaf:
                self._updates[tensor] = updates or _Updates(other)
                self._updates[tensor].before = other._replace(gradient=b"")
        lost = "no-record" if theirs is None else "unpaired" if not 0 < len(pairs) == len(theirs) else None
        self._journal.write("stride", site=site, gaps=worst, lost=lost)

    def _gaps(self, own: _Raw, other: _Raw, updates: _Updates | None) -> dict[str, float]:
        weights = own.numbers(own.weights), other.numbers(other.weights)
        gradients = own.numbers(own.gradient), other.numbers(other.gradient)
        before = updates.before.numbers(updates.before.weights) if updates else weights[1]
        is_broken = bool(own.gradient and other.gradient) and not torch.equal(
            own.tensor(own.gradient).isfinite(), other.tensor(other.gradient).isfinite()
        )
        return {
            "weights": _gap(*weights, _size(before)),
            "gradient": 1.0 if is_broken else _gap(*gradients, _FAINT * self._steepest),
            "update": updates.add(weights[0] - weights[1], weights[1] - before) if updates else 0.0,
        }


def _length(values: torch.Tensor) -> float:
    length = float(values.norm())
    return length if 1e-12 < length < 1e12 else float(values.double().norm())  # Squares may leave float32's range.


def _size(values: torch.Tensor) -> float:
    return _length(values) / math.sqrt(len(values))


def _gap(mine: torch.Tensor, theirs: torch.Tensor, least: float) -> float:
    difference = _size(mine - theirs)
    return difference and difference / max(_size(mine), _size(theirs), least)


def _give(tensor: torch.Tensor | None, raw: _Raw, data: bytes) -> None:
    if tensor is not None and data and tensor.layout == torch.strided:
        with contextlib.suppress(RuntimeError):  # Its elements may share memory.
            tensor.data.copy_(raw.tensor(data).view(raw.shape))


def _paired(mine: list[tuple[Target, _Raw]], theirs: list[_Raw]) -> Iterator[tuple[Target, _Raw, _Raw]]:
    """Tensors have no names, and another device finds them in another order. So each is paired with its nearest."""
    if [raw for _, raw in mine] == theirs:
        yield from ((target, raw, raw) for target, raw in mine)
        return
    groups: dict[object, tuple[list[tuple[Target, _Raw]], list[_Raw]]] = defaultdict(lambda: ([], []))
    for target, raw in mine:
        groups[raw.shape, "complex" in raw.dtype][0].append((target, raw))
    for raw in theirs:
        groups[raw.shape, "complex" in raw.dtype][1].append(raw)
    for own, others in groups.values():
        for first, second in _nearest([raw for _, raw in own], others):
            yield (*own[first], others[second])


def _nearest(own: list[_Raw], others: list[_Raw]) -> Iterator[tuple[int, int]]:
    if len(own) * len(others) <= 1:
        yield from [(0, 0)] * (len(own) * len(others))
        return
    first, second = (torch.stack([raw.signature() for raw in side]) for side in (own, others))
    scale = second.abs().amax((0, 2), keepdim=True).clamp(min=1e-300)  # One for weights, and one for gradients.
    distances = torch.cdist((first / scale).flatten(1), (second / scale).flatten(1), p=1)
    rows, columns = set(range(len(own))), set(range(len(others)))
    for row, column in (divmod(place, len(others)) for place in distances.flatten().argsort(stable=True).tolist()):
        if row in rows and column in columns:
            rows.remove(row)
            columns.remove(column)
            yield row, column
            if not rows or not columns:
                return
