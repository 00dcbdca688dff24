"""Times a step of training, whole networks and last layers, beside PyTorch and onert."""

import argparse
import itertools
import re
from pathlib import Path

import numpy as np
import torch

from ..measure import FailedError, Start, Trial, Worker, workers
from ..report import cpu_name, mean, number, table, times
from ..runtimes import ROOT, Runtime, Task
from . import networks
from .circle import UnwritableError, to_circle
from .trainers import LAST_LAYER, PEERS, Twite

BATCHES = 1, 16
TURNS = 3
FAR_BEHIND = 2.5  # Times the best peer's time, after which a peer gets no more turns.


def make_files(name: str) -> Path:
    path = ROOT / "build/networks/training" / f"{name}.onnx"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    network = networks.fold_norms(networks.build(name))
    torch.save(network, path.with_suffix(".pt"))
    try:
        example = torch.from_numpy(networks.batch(name, 1)[0])
        path.with_suffix(".circle").write_bytes(to_circle(network, example))
    except UnwritableError:
        pass
    networks.export(name, network, path)
    return path


def race(task: Task, threads: int, seconds: float) -> dict[str, tuple[float, float]]:
    """Each runtime's milliseconds and megabytes, unless it fails or has another first loss."""
    kinds: list[type[Runtime]] = [
        Twite,
        *(peer for peer in PEERS if peer.takes(task) or peer is PEERS[0]),
    ]
    with workers(kinds) as players:
        started: dict[str, tuple[Worker, Start]] = {}
        for kind, player in zip(kinds, players, strict=True):
            try:
                started[kind.name] = player, player.ask(Trial.start, task, threads)
            except FailedError:
                if kind in kinds[:2]:
                    raise
        loss = started["PyTorch"][1].outputs[0]
        np.testing.assert_allclose(started["Twite"][1].outputs[0], loss, rtol=1e-3)
        best = {
            name: np.inf for name, (_, s) in started.items() if np.isclose(s.outputs[0], loss, 1e-3)
        }
        for _, name in itertools.product(range(TURNS), best):
            lead = min(time for other, time in best.items() if other != "Twite")
            if name == "Twite" or best[name] == np.inf or best[name] < FAR_BEHIND * lead:
                best[name] = min(best[name], started[name][0].ask(Trial.turn, seconds / TURNS))
    return {name: (time, started[name][1].added_mb) for name, time in best.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only rows whose names match")
    parser.add_argument("--threads", type=int, default=1, help="for each runtime")
    parser.add_argument("--seconds", type=float, default=0.6, help="for each runtime and row")
    arguments = parser.parse_args()
    lines, leads, shares = [], [], []
    for name, part, count in itertools.product(networks.NETWORKS, ("whole", LAST_LAYER), BATCHES):
        row = f"{name}, {count}, {part}"
        if not re.search(arguments.pattern, row):
            continue
        task = Task(row, make_files(name), list(networks.batch(name, count)), [], [], False)
        results = race(task, arguments.threads, arguments.seconds)
        (time, memory), onert = results.pop("Twite"), results.get("onert")
        leads.append(min(t for t, _ in results.values()) / time)
        shares.append(memory / min(m for _, m in results.values()))
        pytorch = min(cost for peer, cost in results.items() if peer != "onert")
        cells = [
            " / ".join(map(number, cost)) if cost else ""
            for cost in ((time, memory), pytorch, onert)
        ]
        lines.append([row, *cells, times(leads[-1]), times(shares[-1])])
    lines.append(["geometric mean", "", "", "", mean(leads), mean(shares)])
    title = (
        f"A step on {arguments.threads} thread(s) of {cpu_name()}: milliseconds / added megabytes"
    )
    table(title, ["Twite", "PyTorch", "onert", "speed", "memory"], lines, "network, batch, part")


if __name__ == "__main__":
    main()
