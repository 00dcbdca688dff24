"""Runs a model on each file of a data set, on a Dask cluster. Needs: pip install twite[dask]

An input is an .npy file, or an .npz file with an array for each of the model's inputs. Its results
go to an .npz file of the same name in DIR. A second run does only what is missing or out of date.
The exit status is 1 if any item failed.
"""

import argparse
import copy
import itertools
import json
import logging
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ._dataset import (
    INDEX,
    INDEX_KEYS,
    Item,
    check_outputs,
    find_items,
    remove_ours,
    remove_scraps,
    stamp_for,
    stamp_of,
    write_whole,
)
from ._delegates import Delegate
from ._errors import Error, printable
from ._model import load
from ._workers import Parcel, run_files

try:
    import distributed
    from tqdm import tqdm
except ModuleNotFoundError as missing:
    raise SystemExit(f"twite.batch needs {missing.name}: pip install 'twite[dask]'") from None

__all__: list[str] = []

CONNECT_SECONDS = 5
# A task costs the scheduler about a millisecond, so small items travel together.
TASK_ITEMS, TASK_BYTES, TASKS_PER_THREAD = 32, 1 << 22, 4
Load = list[tuple[Item, bytes, bytes]]  # Each with its content and its stamp.


def connect(arguments: argparse.Namespace, stack: ExitStack) -> Any:
    if not arguments.scheduler:
        cluster = distributed.LocalCluster(
            n_workers=arguments.workers,
            threads_per_worker=1 if arguments.workers else None,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(distributed.Client(stack.enter_context(cluster)))
    try:
        return stack.enter_context(distributed.Client(arguments.scheduler, timeout=CONNECT_SECONDS))
    except (OSError, ValueError) as error:
        raise Error(f"no Dask scheduler answers at {arguments.scheduler}: {error}") from None


class Batch:
    """Only this process touches the files, so the workers need share no disk with it."""

    def __init__(self, parcel: Parcel, items: list[Item], out: Path, bar: Any) -> None:
        self.parcel, self.items, self.out, self.bar = parcel, items, out, bar
        self.computed = self.kept = self.failed = 0
        self.threads = 1

    def settle(self, item: Item, outcome: bytes | str) -> None:
        result = self.out / item.result
        if isinstance(outcome, bytes):
            write_whole(result, outcome)
            self.computed += 1
        else:
            item.error = outcome
            self.failed += 1
            self.bar.write(printable(f"{item.name}: {outcome}"), sys.stderr)
            remove_ours(result)  # It would pass for this input's result.
        self.bar.update()

    def unfinished(self) -> Iterator[tuple[Item, bytes, bytes]]:
        for item in self.items:
            try:
                if item.path.exists() and not item.path.is_file():
                    raise OSError("it is not a regular file")
                content = item.path.read_bytes()
            except OSError as error:
                self.settle(item, error.strerror or str(error))
                continue
            stamp = stamp_for(self.parcel.token, content)
            if stamp_of(self.out / item.result) != stamp:
                yield item, content, stamp
                continue
            self.kept += 1
            self.bar.update()

    def loads(self, entries: Iterator[tuple[Item, bytes, bytes]]) -> Iterator[Load]:
        most = min(TASK_ITEMS, len(self.items) // (4 * TASKS_PER_THREAD * self.threads))
        load: Load = []
        for entry in entries:
            load.append(entry)
            if len(load) >= most or sum(len(content) for _, content, _ in load) >= TASK_BYTES:
                yield load
                load = []
        if load:
            yield load

    def run(self, client: Any, entries: Iterator[tuple[Item, bytes, bytes]]) -> None:
        if not client.nthreads():
            self.bar.write("The cluster has no worker yet: waiting for one", sys.stderr)
            client.wait_for_workers(1)
        self.threads = sum(client.nthreads().values())
        # As a task rather than scattered data, so that it outlives any worker that holds it.
        model = client.submit(copy.copy, self.parcel, key=f"twite-model-{self.parcel.token}")
        waiting, running, finished = self.loads(entries), {}, distributed.as_completed()

        def submit(load: Load) -> None:
            files = [(item.name, content, stamp) for item, content, stamp in load]
            future = client.submit(run_files, model, files, pure=False)
            running[future] = load
            finished.add(future)

        def fill() -> None:
            room = TASKS_PER_THREAD * sum(client.nthreads().values()) - len(running)
            for load in itertools.islice(waiting, max(room, not running)):
                submit(load)

        fill()
        for future in finished:
            load = running.pop(future)
            try:
                outcomes = future.result()
            except distributed.KilledWorker:
                if len(load) > 1:  # Apart, so that only the one at fault is lost.
                    for entry in load:
                        submit([entry])
                    continue
                outcomes = ["each worker that was given it died"]
            future.release()
            for (item, _, _), outcome in zip(load, outcomes, strict=True):
                self.settle(item, outcome)
            fill()

    def write_index(self) -> None:
        rows = [
            dict(zip(INDEX_KEYS, (i.name, None if i.error else i.result, i.error), strict=True))
            for i in self.items
        ]
        write_whole(self.out / INDEX, (json.dumps(rows, indent=1) + "\n").encode())


def run(arguments: argparse.Namespace) -> int:
    delegate = arguments.delegate and Delegate(arguments.delegate, dict(arguments.delegate_option))
    model = load(
        arguments.model,
        threads=1,
        resizable=arguments.resizable,
        seed=arguments.seed,
        memory_limit=arguments.memory_limit,
    )
    if arguments.signature is not None:
        model = model.signature(arguments.signature)
    parcel = Parcel(model, delegate=delegate)  # Only the workers need have the device.
    items = find_items(arguments.inputs, arguments.out)
    check_outputs(items, arguments.out)
    arguments.out.mkdir(parents=True, exist_ok=True)
    remove_scraps(arguments.out)
    with ExitStack() as stack:
        client = connect(arguments, stack) if arguments.scheduler else None
        bar = stack.enter_context(tqdm(total=len(items), unit="item"))
        batch = Batch(parcel, items, arguments.out, bar)
        entries = batch.unfinished()
        if first := next(entries, None):
            remove_ours(arguments.out / INDEX)
            batch.run(client or connect(arguments, stack), itertools.chain([first], entries))
        batch.write_index()
    print(f"{batch.computed} computed, {batch.kept} already done, {batch.failed} failed")
    return 1 if batch.failed else 0


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def option(text: str) -> tuple[str, str]:
    key, value = text.split("=", 1)
    return key, value


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m twite.batch", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("inputs", metavar="INPUTS", type=Path, nargs="+", help="files, or folders of them")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--scheduler", metavar="ADDRESS", help="a running cluster; by default a local one starts")
    where("--workers", metavar="N", type=positive, help="the local cluster's processes")
    add("--signature", metavar="NAME", help="the entry point; by default the main graph")
    add("--resizable", action="store_true", help="let inputs change dimensions that the file fixes")
    add("--seed", metavar="N", type=int, help="makes each item's random numbers repeatable")
    add("--memory-limit", metavar="BYTES", type=positive, help="for the model in each process")
    add("--delegate", metavar="NAME", help="another device for the workers to run on")
    add("--delegate-option", metavar="KEY=VALUE", type=option, action="append", default=[])
    arguments = parser.parse_args()
    if arguments.delegate_option and not arguments.delegate:
        parser.error("--delegate-option needs --delegate")
    try:
        return run(arguments)
    except KeyboardInterrupt:
        print("Interrupted: run it again to do the rest", file=sys.stderr)
        return 130
    except (Error, OSError, ValueError, CancelledError, distributed.client.ClosedClientError) as e:
        print(f"twite.batch: {printable(e)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
