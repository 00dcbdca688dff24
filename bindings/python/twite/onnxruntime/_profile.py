"""A session's profile, as a trace that Chrome and Perfetto open."""

import json
import os
import threading
import time
from datetime import datetime
from typing import Any

from .. import _native
from .._errors import decode

MOST_EVENTS = 1_000_000


class Profile:
    """Times are nanoseconds of the monotonic clock, as the core gives them."""

    def __init__(self, prefix: str) -> None:
        self.path = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}"[:-3] + ".json"
        self.wall_start, self.start = time.time_ns(), time.monotonic_ns()
        self._events: list[dict[str, Any]] = []

    def add(self, kind: str, name: str, start: int, end: int, **details: object) -> None:
        if len(self._events) < MOST_EVENTS:
            when = {"ts": (start - self.start) // 1000, "dur": (end - start) // 1000}
            where = {"pid": os.getpid(), "tid": threading.get_native_id()}
            self._events.append(
                {"cat": kind, **where, **when, "ph": "X", "name": name, "args": details}
            )

    def add_run(self, start: int, steps: "list[_native.Step]", provider: str) -> None:
        """A step is named after its result. Those of a branch that was not taken are older."""
        end = time.monotonic_ns()
        for op, kernel, output, began, ended in steps:
            if began >= start:
                details = {"op_name": decode(op), "kernel": decode(kernel), "provider": provider}
                self.add("Node", f"{decode(output)}_kernel_time", began, ended, **details)
        self.add("Session", "model_run", start, end)

    def write(self) -> None:
        _native.save(os.fsencode(self.path), json.dumps(self._events).encode())
