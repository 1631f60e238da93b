"""Run one version of a project once, in a scratch copy, under the probe."""

import contextlib
import os
import re
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from cudamigrate.errors import UsageError
from cudamigrate.planning.parallel import available_cores
from cudamigrate.probe.config import VARIABLE, Config
from cudamigrate.verification.running import forking, groups, janitor, scratch, written
from cudamigrate.verification.running.cells import notebook_cells
from cudamigrate.verification.running.command import Command, is_python
from cudamigrate.verification.running.environment import at_full_speed, probed_environment, repeatable_environment
from cudamigrate.verification.running.process import Launch, Launcher, kill_run, launch_process, supervise
from cudamigrate.verification.running.record import RunRecord
from cudamigrate.verification.running.shield import overlay_mounts
from cudamigrate.verification.running.spec import Spec
from cudamigrate.verification.tree import Tree

_OUTPUT_BYTES = 8_000_000
_LONGEST_TMPDIR = 64
"""The path of a socket has at most 103 bytes, and DataLoader workers make theirs two levels below TMPDIR."""
_SERVER_MARK = "CUDAMIGRATE_SERVER"
_GPU_TAG = re.compile(rb"[X\x8c][\x03\x05\x06](\x00\x00\x00)?((cuda|xpu|mps):\d|mps[qr\x94].{0,4}[KMJ])", re.DOTALL)
"""A pickled string that says where a storage was. A bare `mps` counts only with the size that follows it."""


@dataclass(frozen=True)
class Job:
    future: Future[RunRecord]
    cancelled: threading.Event

    def result(self) -> RunRecord:
        return self.future.result()

    def cancel(self) -> None:
        self.cancelled.set()
        self.future.cancel()


class Runner:
    """Runs one command on versions of the project at `home`, `jobs` at a time. Close it when done."""

    def __init__(self, home: Path, command: Command, jobs: int = 1, launcher: Launcher | None = None) -> None:
        self.home, self.command = home, command
        self._launcher = launcher
        self._cleanup = contextlib.ExitStack()
        self._threads = max(1, available_cores() // jobs)
        self._folder = self._new_folder()
        self._short_folder = self._folder
        is_long = len(os.fsencode(self._folder / "12345678" / "tmp")) > _LONGEST_TMPDIR
        if is_long and os.name == "posix" and os.access("/tmp", os.W_OK):
            self._short_folder = self._new_folder("/tmp")
        weakref.finalize(self, self._cleanup.close)  # A closed terminal's signal can arrive inside `close`.
        self._pool = ThreadPoolExecutor(jobs)
        self._jobs: list[Job] = []
        self._contents: dict[Path, scratch.FolderContents] = {}
        self._needs: weakref.WeakKeyDictionary[Tree, forking.ImportNeeds] = weakref.WeakKeyDictionary()
        self._server: forking.ForkServer | None = None

    def _new_folder(self, parent: str | None = None) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="cudamigrate-", dir=parent)).resolve()
        self._cleanup.enter_context(janitor.minding("folder", str(folder)))
        weakref.finalize(self, scratch.remove, folder)
        self._cleanup.callback(scratch.remove, folder)
        return folder

    def close(self) -> None:
        for job in self._jobs:
            job.cancel()
        with self._cleanup:
            if self._server:
                self._server.process.kill()  # A run may be waiting for its imports.
            self._pool.shutdown()

    def start(self, tree: Tree, spec: Spec) -> Job:
        if tree.root not in self._contents:
            self._contents[tree.root] = scratch.FolderContents.of(tree.root, skip=self._folder)
        if tree not in self._needs:
            self._needs[tree] = forking.ImportNeeds.of(tree)
        if self._launcher is None and self._may_fork(tree, spec):
            self._launcher = self._server = self._start_server(self._needs[tree])
        cancelled = threading.Event()
        self._jobs = [job for job in self._jobs if not job.future.done()]
        self._jobs.append(Job(self._pool.submit(self._run, tree, spec, cancelled), cancelled))
        return self._jobs[-1]

    @contextlib.contextmanager
    def shared_folder(self) -> Iterator[str]:
        """A folder through which one run can pass something to others."""
        folder = tempfile.mkdtemp(dir=self._folder)
        try:
            yield folder
        finally:
            scratch.remove(Path(folder))

    def _may_fork(self, tree: Tree, spec: Spec) -> bool:
        needs, argv = self._needs[tree], self.command.argv
        if spec.timed:
            return False  # A fork would keep the server's number of threads.
        if not forking.can_fork(argv) or "torch" not in needs.slow_imports or needs.configures_imports:
            return False
        return not (spec.device in ("real", "auto") and forking.may_have_gpu())

    def _start_server(self, needs: forking.ImportNeeds) -> forking.ForkServer:
        environment = repeatable_environment("none", self._threads)
        entries = map(Path, environment.get("PYTHONPATH", "").split(os.pathsep))
        outside = [str(entry) for entry in entries if entry.is_absolute() and not entry.is_relative_to(self.home)]
        environment |= {"PYTHONPATH": os.pathsep.join(outside), "TMPDIR": str(self._folder)}
        environment[_SERVER_MARK] = str(self._folder)
        try:
            server = forking.ForkServer(
                self.command.argv[0], self.home / self.command.folder, environment, needs.slow_imports
            )
        except OSError as error:
            raise UsageError(f"{self.command.argv[0]}: cannot be run: {error.strerror}") from error
        mark = f"{_SERVER_MARK}={self._folder}"  # A fork shows the server's environment to other processes.
        self._cleanup.enter_context(janitor.minding("run", mark, server.process.pid))
        self._cleanup.enter_context(server)
        self._cleanup.callback(kill_run, server.process.pid, mark)
        return server

    def _run(self, tree: Tree, spec: Spec, cancelled: threading.Event) -> RunRecord:
        folder = Path(tempfile.mkdtemp(prefix="", dir=self._folder))
        try:
            try:
                root = scratch.make_copy(tree, self._contents[tree.root], self.home, folder)
                launch = self._prepare(tree, spec, folder, root)
            except OSError as error:
                raise UsageError(f"cannot make a scratch copy in {self._folder.parent}: {error}") from error
            record, before = RunRecord(), written.list_files(folder)
            mark = f"{VARIABLE}={launch.environment[VARIABLE]}"
            if cancelled.is_set():
                return record
            process = (self._launcher or launch_process)(launch)
            started = time.monotonic()
            with janitor.minding("run", mark, process.pid):
                record.status = supervise(process, spec.timeout, cancelled, mark)
            record.seconds = time.monotonic() - started
            record.read_journals(folder / "journal")
            groups.join_output(folder / "journal", launch.stdout, launch.stderr)
            record.stdout, record.stderr = (self._text(path, folder, root) for path in (launch.stdout, launch.stderr))
            record.python = record.python and record.python.replace(str(root), str(self.home))
            paths = [] if cancelled.is_set() else written.changed_files(folder, before)
            record.files = written.read_files(
                paths, folder, root, tree, lambda text: self._scrubbed(text, folder, root)
            )
            if spec.device != "none":
                record.gpu_files = self._keep_gpu_files(root, paths)
            return record
        finally:
            scratch.remove(folder)

    def _prepare(self, tree: Tree, spec: Spec, folder: Path, root: Path) -> Launch:
        aliases = sorted({str(self.home), *map(str, list(self._contents))}, key=len, reverse=True)
        inside = re.compile(rf"(?<![^=:;,\s])({'|'.join(map(re.escape, aliases))})(?![^/\\:;,\s])")

        def relocate(text: str) -> str:
            return inside.sub(lambda found: str(root), text)

        for name, kept in spec.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).unlink(missing_ok=True)
            shutil.copyfile(kept, root / name)
        for name in ("journal", "tmp"):
            (folder / name).mkdir()
        if self._short_folder != self._folder:
            self._tmpdir(folder).symlink_to(folder / "tmp")
        notebook = self.command.notebook
        Config(
            root=str(root),
            journal=str(folder / "journal"),
            device=spec.device,
            target=spec.target,
            keep_going=spec.keep_going,
            record=not spec.timed,
            budget=asdict(spec.budget) if spec.budget else None,
            cover={name: list(lines) for name, lines in spec.cover.items()},
            forgiven=[list(error) for error in spec.forgiven],
            aliases=aliases,
            scratch=str(folder),
            substitutes={str(root / name): str(kept) for name, kept in spec.files.items()},
            ignore_moves=spec.ignore_moves,
            noise=spec.noise,
            noise_floor=spec.noise_floor,
            other_answers=spec.other_answers,
            lead=spec.lead,
            follow=spec.follow,
            last_step=spec.last_step,
            skew_clock=spec.skew_clock,
            unaligned=spec.unaligned,
            turn=spec.turn,
            notebook=notebook_cells(notebook, tree.read(notebook)) if notebook else [],
            passes=list(spec.passes),
        ).save(str(folder / "probe.json"))
        cwd = root / self.command.folder
        cwd.mkdir(parents=True, exist_ok=True)
        program, *words = (*self.command.argv, *spec.arguments)
        argv = [program if is_python(program) else relocate(program), *map(relocate, words)]
        environment = repeatable_environment(spec.device, self._threads)
        environment = (
            at_full_speed(environment) if spec.timed or (spec.unaligned and spec.device == "real") else environment
        )
        environment |= {**dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._tmpdir(folder))), "PWD": str(cwd)}
        if "PYTHONPATH" in environment:
            environment["PYTHONPATH"] = relocate(environment["PYTHONPATH"])
        environment = probed_environment(environment, argv[0], folder / "probe.json")
        mounts = overlay_mounts([Path(alias) for alias in aliases], folder)
        own_modules = self._needs[tree].own_modules if self._may_fork(tree, spec) else None
        return Launch(argv, cwd, environment, folder / "stdout", folder / "stderr", mounts, own_modules)

    def _tmpdir(self, folder: Path) -> Path:
        return folder / "tmp" if self._short_folder == self._folder else self._short_folder / folder.name

    def _text(self, path: Path, folder: Path, root: Path) -> str:
        with path.open("rb") as file:
            if path.name == "stderr":
                file.seek(max(0, path.stat().st_size - _OUTPUT_BYTES))
            data = file.read(_OUTPUT_BYTES)
        if len(data) == _OUTPUT_BYTES:
            data = data[: data.rfind(b"\n") + 1]
        return self._scrubbed(data.decode("utf-8", "replace"), folder, root)

    def _scrubbed(self, text: str, folder: Path, root: Path) -> str:
        text = text.replace(str(self._tmpdir(folder)), str(folder / "tmp"))
        return text.replace(str(root), str(self.home)).replace(str(folder), "<scratch>")

    def _keep_gpu_files(self, root: Path, paths: Sequence[Path]) -> dict[str, Path]:
        return {
            path.relative_to(root).as_posix(): path.rename(Path(tempfile.mkdtemp(dir=self._folder), path.name))
            for path in paths
            if path.is_relative_to(root) and _holds_gpu_tensors(path)
        }


def _holds_gpu_tensors(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(_OUTPUT_BYTES)
    except OSError:
        return False
    return start.startswith((b"PK", b"\x80")) and _GPU_TAG.search(start) is not None
