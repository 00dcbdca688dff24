"""Times packages end to end, with their models open, on ONNX Runtime and on Twite in its place.

Each measurement has a process of its own. The runtimes take turns, and keep their best run.
"""

import argparse
import re
import sys
from itertools import product
from statistics import geometric_mean

from ..report import number, table, times
from .client import PEER, TWITE, Client, difference, measure
from .roster import CLIENTS


def race(client: type[Client], threads: int, rounds: int, seconds: float) -> tuple[float, float]:
    print(f"{client.name}, on {threads}", file=sys.stderr)
    results = [
        [measure(client, runtime, threads, seconds) for runtime in (PEER, TWITE)]
        for _ in range(rounds)
    ]
    for theirs, ours in results:
        if fault := difference(client, ours.answers, theirs.answers):
            sys.exit(f"{client.name} is wrong on Twite: {fault}")
    return min(theirs.ms for theirs, _ in results), min(ours.ms for _, ours in results)


def main() -> None:
    parser = argparse.ArgumentParser("make bench-clients ARGS=", description=__doc__)
    add = parser.add_argument
    add("--only", metavar="REGEX", default="", help='of names like "sherpa-onnx, voice detection"')
    add("--threads", type=int, nargs="+", default=[1, 2], help="(default: 1 2)")
    add("--rounds", type=int, default=1, help="(default: %(default)s)")
    add("--seconds", type=float, default=1.5, help="of runs in each (default: %(default)s)")
    args = parser.parse_args()
    chosen = [client for name, client in CLIENTS.items() if re.search(args.only, name)]
    chosen = [client for client in chosen if client.is_timed or args.only]
    if not chosen or args.rounds < 1:
        parser.error("that leaves nothing to run")
    ms = {
        (client, threads): race(client, threads, args.rounds, args.seconds)
        for client, threads in product(chosen, args.threads)
        if client.takes_threads or threads == max(args.threads)
    }
    for threads in args.threads:
        rows = {client.name: ms[client, threads] for client in chosen if (client, threads) in ms}
        if not rows:
            continue
        leads = {name: theirs / ours for name, (theirs, ours) in rows.items()}
        lines = [[name, *map(number, rows[name]), times(leads[name])] for name in rows]
        lines.append(["geometric mean", "", "", times(geometric_mean(leads.values()))])
        title = f"Packages end to end, ms, {threads} thread{'s' * (threads > 1)}"
        table(title, [PEER, TWITE, "Twite's lead"], lines, first="package")


if __name__ == "__main__":
    main()
