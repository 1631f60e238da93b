"""Checkpoints and pickles carry the GPU's tag, so a process without a GPU refuses them as it would real ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from . import context
from .marks import Origin
from .patching import wrap

_TAG = "cuda:0" if context.HAS_CUDA else context.KIND


def _untyped(storage: Any) -> Any:
    return getattr(storage, "_untyped_storage", storage)


def storage_on_gpu(storage: Any) -> bool:
    origin = getattr(_untyped(storage), "_origin", None)
    return origin is not None and origin.gpu


def _tag(storage: Any) -> str | None:
    return _TAG if storage_on_gpu(storage) else None


def _restore(storage: Any, location: str) -> Any:
    if location == "cpu":
        _untyped(storage)._origin = Origin(False)
    if not location.startswith(context.KIND):
        return None
    if context.parse(location).index:
        raise RuntimeError(
            f"Attempting to deserialize object on CUDA device {context.parse(location).index} but "
            "torch.cuda.device_count() is 1. Please use torch.load with map_location to map your storages to an "
            "existing device."
        )
    context.start("load")
    _untyped(storage)._origin = Origin(True)
    _untyped(storage)._chunk = _restore  # A real checkpoint keeps an RNN's weights in one buffer.
    return storage


def copy_across(storage: Any, gpu: bool) -> Any:
    if storage_on_gpu(storage) == gpu:
        return storage
    copy = storage.clone()
    copy._origin = Origin(gpu)
    return copy


def _storage_clone(original: Callable[..., Any], storage: Any) -> Any:
    """`deepcopy` of a tensor comes through here."""
    copy = original(storage)
    copy._origin = storage._origin
    return copy


def _storage_cuda(original: Callable[..., Any], storage: Any, device: Any = None, non_blocking: bool = False) -> Any:
    return copy_across(storage, context.claim("cuda" if device is None else device, "cuda"))


def _storage_cpu(original: Callable[..., Any], storage: Any) -> Any:
    return copy_across(original(storage), False)


def install() -> None:
    torch.serialization.register_package(1, _tag, _restore)
    wrap(torch.UntypedStorage, "clone", _storage_clone)
    wrap(torch.UntypedStorage, "cuda", _storage_cuda)
    wrap(torch.UntypedStorage, "cpu", _storage_cpu)
