"""Runs test programs, each in a fork of one process that has paid for importing torch. Driven by conftest.py."""

import json
import os
import runpy
import signal
import sys
import traceback
from dataclasses import asdict
from pathlib import Path

import torch
import torch._dynamo  # Every optimizer imports it, which takes seconds.

from cudamigrate.probe.emulator import install
from cudamigrate.probe.events import Listener


class Journal(Listener):
    def __init__(self, folder):
        self.path = folder / "events.jsonl"

    def write(self, **event):
        with self.path.open("a") as file:
            file.write(json.dumps(event) + "\n")

    def fault(self, fault):
        self.write(fault=asdict(fault))

    def unmodelled(self, what, site):
        self.write(unmodelled=what, site=site)


def run(path, gpu, keep_going):
    signal.alarm(120)
    os.chdir(path.parent)
    os.dup2(os.open("stdout", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    journal = Journal(path.parent)
    if gpu:
        install(in_project=lambda name: name == str(path), listener=journal, keep_going=keep_going)
    torch.manual_seed(0)
    names = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "device": "cuda" if gpu else "cpu"}
    try:
        runpy.run_path(str(path), names, "__main__")
    except BaseException:
        journal.write(error=traceback.format_exc())
    sys.stdout.flush()


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False
    torch.backends.mha.set_fastpath_enabled(False)
    for line in sys.stdin:
        path, gpu, keep_going = json.loads(line)
        child = os.fork()
        if child == 0:
            run(Path(path), gpu, keep_going)
            os._exit(0)
        print(os.waitpid(child, 0)[1], flush=True)
