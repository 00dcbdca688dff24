"""Tries many random graphs, and prints each fault with its seed and its nodes."""

import argparse
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from .trial import try_seed


def attempt(seed):
    try:
        return try_seed(seed)
    except Exception as fault:
        traceback.print_exception(fault, limit=0)
        return Counter(faults=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("make test-differential ARGS=", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--jobs", type=int)
    asked = parser.parse_args()
    with ProcessPoolExecutor(asked.jobs) as pool:
        seeds = range(asked.first, asked.first + asked.count)
        tally = sum(pool.map(attempt, seeds, chunksize=20), Counter())
    print(f"{asked.count} graphs, {tally['faults']} faults")
    for finding in sorted(tally.keys() - {"faults"}):
        print(f"{tally[finding]:>10} {finding}")
    sys.exit(tally["faults"] > 0)
