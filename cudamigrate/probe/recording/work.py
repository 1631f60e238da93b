"""Count where the program's work is done, and how often the host and the GPU wait for each other."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ..journal import Journal
from ..project import ProjectFiles
from ..tensors import flat_tensors, on_gpu
from ..torch_names import CONSTRUCTORS, ELEMENT_READS, RECURRENT, RECURRENT_CELLS
from .budget import TrainingProgress

CONVOLUTIONS = frozenset(f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3))
_MATRIX_PRODUCTS = frozenset({"linear", "bilinear", "matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "mv", "dot"})
_ADDED_PRODUCTS = frozenset({"addmm", "addmv", "baddbmm"})
_OTHER_PRODUCTS = frozenset({"einsum", "scaled_dot_product_attention", "multi_head_attention_forward"})
PRODUCTS = RECURRENT | RECURRENT_CELLS | CONVOLUTIONS | _MATRIX_PRODUCTS | _ADDED_PRODUCTS | _OTHER_PRODUCTS

_MOVES = frozenset({"to", "cuda", "cpu", "type", "type_as"})
_CONSTRUCTORS = CONSTRUCTORS | {"new_tensor"}
_READS = ELEMENT_READS | (
    {"tolist", "numpy", "__format__", "__repr__"}
    | {"__contains__", "equal", "allclose", "is_nonzero", "nonzero", "argwhere", "masked_select", "unique"}
)
_LAUNCH_NOTHING = frozenset(
    {"size", "dim", "numel", "nelement", "stride", "__len__", "__hash__", "__iter__", "data_ptr", "requires_grad_"}
    | {"view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "t", "permute", "expand"}
    | {"expand_as", "detach", "unbind", "split", "chunk", "narrow", "select", "contiguous", "empty", "empty_like"}
    | {"is_floating_point", "is_complex", "is_contiguous", "untyped_storage", "element_size", "ndimension"}
    | {"_has_compatible_shallow_copy_type", "__deepcopy__", "__reduce_ex__", "register_hook", "retain_grad"}
)
_STEPS_KEPT = 200


def product_flops(name: str, args: Any, result: Any) -> int:
    """A rough count, which is the same wherever the operands live."""
    operands, results = flat_tensors(args), flat_tensors([result])
    if len(operands) < 2 or not results or results[0].is_nested:
        return 0
    first, size = operands[0], results[0].numel()
    if name in CONVOLUTIONS:
        return 2 * size * operands[1].numel() // max(1, operands[1].shape[0])
    if name in RECURRENT or name in RECURRENT_CELLS:
        matrices = [weight for weight in flat_tensors(args[2:]) if weight.dim() == 2]
        return 2 * first.numel() // max(1, first.shape[-1]) * sum(matrix.numel() for matrix in matrices)
    inner = operands[1] if name in _ADDED_PRODUCTS else first
    return 2 * size * (inner.shape[-1] if inner.dim() else 1)


class WorkCounter:
    def __init__(self, project: ProjectFiles, journal: Journal, progress: TrainingProgress) -> None:
        self._project, self._journal, self._progress = project, journal, progress
        self._now: Counter[Any] = Counter()
        """What happened since the last step: totals by name, and waits by kind and line."""
        self._coarsest = 0.0
        self._trained: dict[tuple[str, int] | None, Counter[Any]] = defaultdict(Counter)
        """For each model, and for loose weights, the products of training: on the GPU, or by line on the host."""
        self._needs_workspace = False
        self._uploading: set[Any] = set()
        """The calls that have sent weights to the GPU."""
        self._kept_by: Any = WeakIdKeyDictionary()
        """For a weight on the host, the call that was asked to move it and left it there."""

    def count(self, name: str, args: Any, result: Any, flops: int) -> None:
        if name in _LAUNCH_NOTHING:
            return
        if name in _MOVES or name in _CONSTRUCTORS or name in ("copy_", "__setitem__", "__getitem__"):
            self._count_copy(name, args, result)
            if name == "to" and isinstance(args[0], torch.nn.Parameter) and not on_gpu(args[0]):
                self._note_placing(args[0], result)
            return
        operands = flat_tensors(args)
        if name in _READS:
            if operands and on_gpu(operands[0]):
                self._wait("synchronisations")
            return
        is_batched = name.startswith(("_foreach", "_fused"))
        results = flat_tensors([result]) or (operands if is_batched else [])
        if not results or results[0].is_meta:
            return
        first = results[0]
        place = "gpu" if on_gpu(first) else "host"
        amount = flops or max(sum(tensor.numel() for tensor in results), operands[0].numel() if operands else 0)
        for part in (place,) if first.grad_fn is None else (place, f"{place}_graph"):  # A graph has a backward.
            self._now[f"{part}_operations"] += 1
            self._now[f"{part}_flops"] += amount
            self._now[f"{part}_product_flops"] += flops
        if is_batched:  # A CPU takes the tensors one by one.
            self._now[f"{place}_batched_operations"] += len(results) - 1
        if self._is_model_work(first):
            self._now[f"{place}_model_flops"] += amount
        if flops and first.is_floating_point():
            self._coarsest = max(self._coarsest, torch.finfo(first.dtype).eps)
            self._count_training(operands, first, flops)
            if first.is_cuda and name not in CONVOLUTIONS and name not in RECURRENT:
                self._check_workspace()

    def _is_model_work(self, result: torch.Tensor) -> bool:
        """Whether it is arithmetic that a port should put on the GPU, unlike index tables and quantized models."""
        thread = self._progress.thread
        if not thread.model_depth:
            return result.grad_fn is not None
        return not thread.needs_host and (result.is_floating_point() or result.is_complex())

    def _count_training(self, operands: list[torch.Tensor], result: torch.Tensor, flops: int) -> None:
        thread = self._progress.thread
        model = thread.model if thread.model_depth else None
        if result.grad_fn is None or not (model or any(map(_is_weight, operands))):
            return
        counts = self._trained[model]
        if on_gpu(result):
            counts["gpu"] += flops
        elif not any(map(self._is_kept_by_choice, operands)):
            # It counts once a gradient passes through it: a copy that only acts may stay on the host.
            site = self._project.site()
            result.grad_fn.register_prehook(lambda gradients: counts.update({site: flops}))

    def _note_placing(self, weight: torch.Tensor, result: torch.Tensor) -> None:
        if on_gpu(result):
            self._uploading.add(self._project.call())
        else:
            self._kept_by[weight] = self._project.call()

    def _is_kept_by_choice(self, operand: torch.Tensor) -> bool:
        """Whether a call that has sent another model to the GPU was told to keep this one on the host."""
        call = self._kept_by.get(operand)
        return call is not None and call in self._uploading

    def record_models(self) -> None:
        for model, counts in list(self._trained.items()):
            placed = counts.pop("gpu", 0)
            for site, _ in counts.most_common(1):
                share = placed / (placed + sum(counts.values()))
                self._journal.write("host_training", site=site, model=model[0] if model else "", gpu_share=share)

    def _check_workspace(self) -> None:
        """cuBLAS repeats itself only with a fixed workspace, which older versions of torch insist on."""
        if self._needs_workspace or not torch.are_deterministic_algorithms_enabled():
            return
        is_fixed = os.environ.get("CUBLAS_WORKSPACE_CONFIG") in (":4096:8", ":16:8")
        if not is_fixed and not torch.is_deterministic_algorithms_warn_only_enabled():
            self._needs_workspace = True
            self._journal.write("needs_workspace", site=self._project.site())

    def _count_copy(self, name: str, args: Any, result: Any) -> None:
        if name == "__getitem__":
            indices = [index for index in flat_tensors([_as_list(args[1])]) if index.dim()] if len(args) > 1 else []
            if indices and on_gpu(args[0]):
                if not all(on_gpu(index) for index in indices):
                    self._wait("transfers")
                elif any(index.dtype == torch.bool for index in indices):
                    self._wait("synchronisations")
            return
        if name in ("copy_", "__setitem__"):
            source, target = args[-1 if name == "__setitem__" else min(1, len(args) - 1)], args[0]
            if not isinstance(source, torch.Tensor):
                return
        else:
            source, target = (args[name == "new_tensor" and len(args) > 1] if args else None), result
        if not isinstance(target, torch.Tensor) or target is source:
            return
        from_gpu = isinstance(source, torch.Tensor) and on_gpu(source)
        if from_gpu != on_gpu(target):
            self._wait("transfers")
            if from_gpu:
                self._wait("synchronisations")
            crossing = source if isinstance(source, torch.Tensor) else target
            self._now["transfer_bytes"] += crossing.numel() * crossing.element_size()

    def copy_storage(self, plain: Any, storage: Any) -> Any:
        """A storage's `cpu`, which no function mode sees."""
        copy = plain(storage)
        if copy is not storage:
            self._wait("transfers")
            self._wait("synchronisations")
            self._now["transfer_bytes"] += storage.nbytes()
        return copy

    def _wait(self, kind: str) -> None:
        self._now[kind, self._project.site()] += 1

    def end_step(self) -> None:
        if self._progress.steps <= _STEPS_KEPT:
            self.flush(ends_step=True)

    def flush(self, ends_step: bool = False) -> None:
        counts, self._now = self._now, Counter()
        totals = {key: count for key, count in counts.items() if isinstance(key, str)}
        waits = [[*key, count] for key, count in counts.items() if not isinstance(key, str)]
        self._journal.write("work", totals=totals, waits=waits, ends_step=ends_step, coarsest=self._coarsest)


def _is_weight(tensor: torch.Tensor) -> bool:
    owner = tensor if tensor._base is None else tensor._base
    return owner.is_leaf and owner.requires_grad


def _as_list(index: Any) -> list[Any]:
    return [part for part in index if isinstance(part, torch.Tensor)] if isinstance(index, tuple) else [index]
