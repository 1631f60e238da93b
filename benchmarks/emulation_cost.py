"""Time a training loop on the emulated GPU against the same loop on the plain CPU.

    python benchmarks/emulation_cost.py [--rounds N]

Both sides live in processes of their own and take turns, so that a busy machine slows both. Times are CPU time on
one thread, with oneDNN off as in `cudamigrate verify` (`--onednn` leaves it on, as `cudamigrate run` does).
"""

from __future__ import annotations

import argparse
import multiprocessing
import statistics
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple


class Size(NamedTuple):
    features: int
    hidden: int
    layers: int
    length: int
    batch: int
    steps: int


SIZES = {
    "tiny": Size(features=4, hidden=8, layers=1, length=5, batch=4, steps=100),
    "mid-sized": Size(features=64, hidden=128, layers=2, length=32, batch=32, steps=5),
}


def train(size: Size, device: str) -> tuple[float, float]:
    """Seconds a step, and the last loss."""
    import torch

    torch.manual_seed(0)
    lstm = torch.nn.LSTM(size.features, size.hidden, size.layers, batch_first=True).to(device)
    head = torch.nn.Linear(size.hidden, 1).to(device)
    optimizer = torch.optim.Adam([*lstm.parameters(), *head.parameters()])
    start = time.process_time()
    for _ in range(size.steps):
        x = torch.randn(size.batch, size.length, size.features).to(device)
        y = torch.randn(size.batch, 1).to(device)
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(head(lstm(x)[0][:, -1]), y)
        loss.backward()
        optimizer.step()
        last = loss.item()
    return (time.process_time() - start) / size.steps, last


def serve(connection: Connection, device: str, onednn: bool) -> None:
    import torch

    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = onednn
    if device == "cuda":
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
        from cudamigrate.probe.emulator import install
        from cudamigrate.probe.events import Listener

        install(in_project=lambda name: name == __file__, listener=Listener())
    for name in iter(connection.recv, None):
        connection.send(train(SIZES[name], device))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--onednn", action="store_true")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    sides = []
    for device in ("cpu", "cuda"):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=serve, args=(theirs, device, options.onednn), daemon=True).start()
        theirs.close()
        sides.append(ours)

    def measure(side: Connection, name: str) -> tuple[float, float]:
        side.send(name)
        return side.recv()

    same = True
    for name in SIZES:
        rounds = [[measure(side, name) for side in sides] for _ in range(options.rounds + 1)][1:]  # One warms up.
        plain, emulated = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
        ratio = statistics.median(second[0] / first[0] for first, second in rounds)
        equal = all(first[1] == second[1] for first, second in rounds)
        same = same and equal
        print(
            f"{name}: {plain * 1e3:.2f} ms a step plain, {emulated * 1e3:.2f} ms emulated, {ratio:.2f}x; "
            f"losses {'identical' if equal else 'DIFFER'}"
        )
    for side in sides:
        side.send(None)
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
