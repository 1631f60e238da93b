"""Find the tensors in a value, and reduce one to what a comparison needs."""

from __future__ import annotations

import ctypes
import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from . import backends

_SAMPLES = 32
_AVERAGED = 1_000_000


def on_gpu(tensor: torch.Tensor) -> bool:
    """Whether it is on this run's GPU, of whatever kind."""
    name = backends.active.name
    return tensor.is_cuda if name == "cuda" else tensor.device.type == name


def tensors_in(value: Any, path: str = "", depth: int = 5) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors in nested containers, each with its keys joined by dots."""
    if isinstance(value, torch.Tensor):
        yield path, value
        return
    items: Any = ()
    if isinstance(value, torch.nn.Module):
        items = value.state_dict().items()
    elif isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, (list, tuple)):
        items = enumerate(value[:1000])
    elif isinstance(value, torch.distributions.Distribution) or dataclasses.is_dataclass(value):
        items = getattr(value, "__dict__", {}).items()
    for key, item in items if depth else ():
        yield from tensors_in(item, f"{path}.{key}" if path else str(key), depth - 1)


def flat_tensors(values: Any) -> list[torch.Tensor]:
    """The tensors among an operation's arguments."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)) and value and not isinstance(value[0], (int, float)):
            found += flat_tensors(value)
    return found


def map_tensors(convert: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return convert(value)
    if type(value) in (list, tuple):
        return type(value)(map_tensors(convert, item) for item in value)
    if type(value) is dict:
        return {key: map_tensors(convert, item) for key, item in value.items()}
    return value


def bare(tensor: torch.Tensor) -> torch.Tensor:
    """Its values, without the methods of a program's subclass, which may need attributes that a gradient lacks."""
    with torch._C.DisableTorchFunctionSubclass():
        return torch.Tensor.detach(tensor)


def digest(tensor: torch.Tensor) -> str:
    """Of the bytes of a contiguous host tensor."""
    size = tensor.numel() * tensor.element_size()
    if size and not tensor.data_ptr():
        raise ValueError("the tensor has no memory of its own")
    data = (ctypes.c_char * size).from_address(tensor.data_ptr()) if size else b""
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()[:16]


def summarise(tensor: torch.Tensor) -> dict[str, Any] | None:
    """None for a tensor without values of its own: a meta tensor, a lazy parameter, or one under `vmap`."""
    try:
        shape, dtype = list(tensor.shape), str(tensor.dtype)[len("torch.") :]
        values = bare(tensor).cpu()
        if values.is_quantized:
            values = values.dequantize()
        if values.layout != torch.strided:
            values = values.to_sparse().coalesce().values()
        if values.is_complex():
            values = torch.view_as_real(values.resolve_conj())
        values = values.resolve_neg().reshape(-1).contiguous()
        count = values.numel()
        # An odd stride does not keep to one column of a matrix whose width is a power of two.
        samples = (values if count <= _SAMPLES else values[:: count // _SAMPLES | 1][:_SAMPLES]).tolist()
        summary = {"shape": shape, "dtype": dtype, "digest": digest(values), "samples": samples}
        if count > _SAMPLES:
            finite = values[:: count // _AVERAGED | 1].double().nan_to_num(0.0, 0.0, 0.0)
            summary["moments"] = [finite.mean().item(), finite.square().mean().sqrt().item()]
        return summary
    except (RuntimeError, TypeError, ValueError):
        return None
