"""The function mode through which a recorded run sees each torch call. It lies above the emulator's, if any."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import threading
from typing import Any

import torch
import torch.utils.checkpoint
from torch.overrides import TorchFunctionMode

from .. import backends
from ..config import Config
from ..hooks import Replacement, around
from ..journal import Journal
from ..project import ProjectFiles
from ..tensors import flat_tensors
from ..torch_names import RECURRENT
from .budget import TrainingProgress, in_backward
from .caught import CaughtErrors
from .draws import NOTED_ON_CPU, RANDOM, Draws
from .lockstep import Follower, Leader, Target
from .machine import examine_gpu, notice_cuda_defaults, without_tf32
from .no_gpu import IgnoredMoves, hide_gpus
from .noise import DISTURBED, Noise
from .recorder import Recorder
from .unspecified_watch import OpenResults
from .work import CONVOLUTIONS, PRODUCTS, WorkCounter, product_flops
from .workers import notice_groups

_DIFFERENTIATING = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_ON_CUDNN = CONVOLUTIONS | RECURRENT | {"backward", "grad"}
_AS_IT_IS = contextlib.nullcontext()
_UNINITIALISED = frozenset({"empty", "empty_like", "new_empty"})
_ZEROED_ELEMENTS = 2**25
"""Larger tensors get fresh pages, which are zero, and cost nothing until they are used."""
_FLOPS_A_UNIT_OF_EFFORT = 5_000_000


class _BackwardState(threading.local):
    differentiating = False


class Watch(TorchFunctionMode):
    def __init__(
        self, config: Config, device: str, project: ProjectFiles, journal: Journal, progress: TrainingProgress
    ) -> None:
        super().__init__()
        self._journal, self._project, self._progress = journal, project, progress
        self._has_gpu = device != "none"
        aligns = self._has_gpu and not config.unaligned
        self._aligned = RANDOM if aligns else frozenset()
        self._on_cudnn = _ON_CUDNN if aligns and device == "real" and backends.active.has_cuda_kernels else frozenset()
        self.recorder = Recorder(project, journal, progress)
        self._draws = Draws(project, journal, self.recorder.weights.is_trained)
        self._work = WorkCounter(project, journal, progress)
        self._open_results = OpenResults(project.site, journal.write, config.other_answers)
        self._noise = Noise(config.noise, config.noise_floor) if config.noise else None
        self._ignored_moves = None
        self._thread = _BackwardState()
        if config.ignore_moves:
            tell = functools.cache(lambda: journal.write("ignored_move", site=project.site()))
            self._ignored_moves = IgnoredMoves(tell)
            self._ignored_moves.install()
        if self._has_gpu:
            self.recorder.at_exit += [self._work.flush, self._work.record_models]
            around(torch.UntypedStorage, "cpu", self._work.copy_storage)
        self._caught = CaughtErrors(project, journal)
        self.recorder.at_exit.append(self._caught.settle)
        self._last_step = config.last_step
        self._lockstep: Leader | Follower | None = None
        if config.lead or config.follow:
            side = Leader if config.lead else Follower
            self._lockstep = side(config.lead or config.follow, config.journal, journal)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name == "__get__":
            result = func(*args)
            if self._has_gpu and getattr(func.__self__, "__name__", "") == "data":
                self._draws.note_data(args[0], result)
            return result
        if self.recorder.thread.quiet or name == "__set__":
            return func(*args, **kwargs)
        if self._caught.raised.error is not None:
            self._caught.settle()
        if self._ignored_moves is not None:
            func, args, kwargs = self._ignored_moves.rewrite(func, name, args, kwargs)

        try:
            with without_tf32() if name in self._on_cudnn else _AS_IT_IS:
                if name in ("backward", "grad") and func in _DIFFERENTIATING:
                    return self._differentiate(func, args, kwargs)
                is_aligned = name in self._aligned
                result = self._draws.run(func, name, args, kwargs) if is_aligned else func(*args, **kwargs)
        except Exception as error:
            self._caught.note(error)
            raise

        try:  # noqa: SIM105  (this runs for every operation, and `suppress` is slow)
            self._observe(name, args, kwargs, result)
        except (RuntimeError, ValueError, TypeError, AttributeError):
            pass  # Lazy, nested and vmapped tensors refuse some questions. That must not stop the program.
        return result

    def _observe(self, name: str, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            return  # Sizes would be tensors, and what is done here would enter the trace.
        flops = 0
        if name in PRODUCTS:
            flops = product_flops(name, args, result)
            self._progress.effort += 1 + flops // _FLOPS_A_UNIT_OF_EFFORT
        elif name in _UNINITIALISED and result.numel() <= _ZEROED_ELEMENTS:
            result.data.zero_()  # What a cut loop leaves unfilled must be the same in every run.
        if self._has_gpu:
            self._draws.note_placed(name, result)
            self._work.count(name, args, result, flops)
            self._open_results.observe(name, args, kwargs, result)
        elif name in NOTED_ON_CPU:
            self._draws.note_on_cpu(name, args, kwargs)
        if self._noise is not None and name in DISTURBED:
            self._noise.disturb(name, result)

    def _differentiate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._thread.differentiating or in_backward():
            return func(*args, **kwargs)
        loss = args[0] if args else kwargs.get("tensors", kwargs.get("outputs"))
        leaves = self.recorder.record_loss(loss, self._lockstep is not None and func is not torch.autograd.grad)
        if self._has_gpu:
            self._work.end_step()
        self._thread.differentiating = True
        self._progress.thread.model_depth += 1  # Hooks and recomputation are part of this step.
        try:
            result = func(*args, **kwargs)
        finally:
            self._progress.thread.model_depth -= 1
            self._thread.differentiating = False
        if self._lockstep is not None:
            if func is torch.autograd.grad:
                inputs = flat_tensors([args[1] if len(args) > 1 else kwargs.get("inputs")])
                targets = list(zip(inputs, result)) if isinstance(result, tuple) else []  # noqa: B905
            else:
                targets = self._with_gradients(leaves)
            self._lockstep.step(targets, self._project.site())
        if self._progress.steps == self._last_step:
            os._exit(0)
        return result

    def _with_gradients(self, leaves: list[torch.Tensor]) -> list[Target]:
        """The graph does not show the weights inside a reentrant `checkpoint`, but their optimizer knows them."""
        with torch._C.DisableTorchFunction():
            others = [weight for weight in self.recorder.optimizers.parameters() if weight.grad is not None]
            return list({id(leaf): (leaf, leaf.grad) for leaf in (*leaves, *others)}.values())

    def follow_threads(self) -> None:
        plain_start = threading.Thread.start

        @functools.wraps(plain_start)
        def start(thread: threading.Thread) -> None:
            plain_run = thread.run

            def run() -> None:
                with self:
                    plain_run()

            thread.run = run  # type: ignore[method-assign]
            plain_start(thread)

        threading.Thread.start = start  # type: ignore[method-assign, assignment]

    def follow_recomputation(self) -> None:
        """`checkpoint` runs its function again in `backward`, where no mode is on; its draws need aligning too."""

        def checkpoint(plain: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
            calls = 0

            def aligned(*args: Any, **kwargs: Any) -> Any:
                nonlocal calls
                calls += 1
                with self if calls > 1 else contextlib.nullcontext():
                    return function(*args, **kwargs)

            return plain(aligned, *args, **kwargs)

        Replacement(torch.utils.checkpoint, "checkpoint", checkpoint)


def _pin_kernels() -> None:
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]  # Its LSTM gives other bits under no_grad.
    torch.backends.mha.set_fastpath_enabled(False)


def _neutralise_loss_scaling() -> None:
    """A scaled loss is not the CPU's loss."""
    plain = torch.amp.GradScaler.__init__

    @functools.wraps(plain)
    def init(scaler: Any, *args: Any, **kwargs: Any) -> None:
        plain(scaler, *args, **kwargs)
        scaler._init_scale, scaler._growth_interval = 1.0, 2**30

    torch.amp.GradScaler.__init__ = init  # type: ignore[method-assign, assignment]


def _notice_scripts(project: ProjectFiles, journal: Journal) -> None:
    """No mode sees the operations of a script, so its work is not counted and its draws cannot be aligned."""
    tell = functools.cache(lambda: journal.write("scripted", site=project.site()))
    for kind in (torch._C.ScriptMethod, torch._C.ScriptFunction):

        def call(script: Any, *args: Any, _plain: Any = kind.__call__, **kwargs: Any) -> Any:
            tell()
            return _plain(script, *args, **kwargs)

        kind.__call__ = call  # type: ignore[method-assign, assignment]


def watch(config: Config, device: str, project: ProjectFiles, journal: Journal, progress: TrainingProgress) -> None:
    _pin_kernels()
    _neutralise_loss_scaling()
    if config.noise:  # Disturbed probabilities need not add up to one as nearly as a distribution demands.
        torch.distributions.Distribution.set_default_validate_args(False)
    mode = Watch(config, device, project, journal, progress)
    mode.recorder.install()
    mode.follow_threads()
    if device == "none":
        hide_gpus()
    else:
        mode.follow_recomputation()
        _notice_scripts(project, journal)
        notice_groups(project, journal)
    notice_cuda_defaults(project, journal, has_gpu=device != "none")
    if device == "real":
        atexit.register(examine_gpu, journal, mode.recorder.quietly)
    mode.__enter__()  # type: ignore[no-untyped-call]
