"""Takes one model's measurements."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from .measure import FailedError, Trial, Worker, take_turns, workers
from .oracle import Oracle
from .runtimes import NATIVE, LiteRTCached, Runtime, Task, Twite
from .scores import PEERS, RUNTIMES, Row, Score, first_ms

CACHED_BYTES = 10e6  # Larger files are timed with a cache too.
# Twite and the format's own runtime are always started again; others if they are so near the best.
WITHIN_REACH = 2.5


@dataclass
class Contest:
    threads: list[int]
    seconds: float
    starts: int
    held: bool  # The peers are held to AVX2.
    versions: dict[str, str] = field(default_factory=dict)

    def start(self, one: Worker, task: Task, threads: int, oracle: Oracle, score: Score) -> str:
        """Gives the runtime's version, or "" if it failed."""
        try:
            start = one.ask(Trial.start, task, threads)
        except FailedError as error:
            score.failed = str(error)[:200]
            return ""
        score.wrong = score.wrong or oracle.fault(start.outputs)
        if threads == self.threads[0]:
            score.first_ms.append(start.first_ms)
            score.open_ms.append(start.open_ms)
            score.added_mb.append(start.added_mb)
        return start.version

    def open_all(self, row: Row, oracle: Oracle, runs: bool) -> None:
        """Starts each runtime once, and if it `runs`, has them take turns on each thread count."""
        kinds = [k for k in RUNTIMES if k.name in row.scores and not row.scores[k.name].failed]
        entries = [(kind, n) for n in self.threads[: None if runs else 1] for kind in kinds]
        with workers([kind for kind, _ in entries], self.held) as made:
            players = []
            for (kind, threads), one in zip(entries, made, strict=True):
                score = row.scores[kind.name]
                if version := self.start(one, row.task, threads, oracle, score):
                    self.versions[kind.name] = version
                    players.append((one, score, threads))
            results = take_turns([one for one, _, _ in players], self.seconds) if runs else []
        for (_, score, threads), turns in zip(players, results, strict=False):
            score.turns.setdefault(threads, []).extend(turns)

    def start_each(
        self, kinds: list[type[Runtime]], task: Task, oracle: Oracle, scores: dict[str, Score]
    ) -> None:
        with workers(kinds, self.held) as made:
            for kind, one in zip(kinds, made, strict=True):
                self.start(one, task, self.threads[0], oracle, scores[kind.name])
                one.end()

    def repeat_starts(self, row: Row, oracle: Oracle) -> None:
        reach = WITHIN_REACH * min(row.best(first_ms, PEERS), default=0)
        always = Twite, NATIVE[row.task.path.suffix]
        kinds = [
            kind
            for kind in RUNTIMES
            if (times := row.best(first_ms, [kind.name]))
            and (kind in always or min(times) <= reach)
        ]
        self.start_each(kinds * (self.starts - 1), row.task, oracle, row.scores)

    def start_from_caches(self, row: Row, oracle: Oracle) -> None:
        if row.task.path.stat().st_size <= CACHED_BYTES:
            return
        keepers: list[type[Runtime]] = [Twite, LiteRTCached]
        kinds = [kind for kind in keepers if kind.takes(row.task)]
        with tempfile.TemporaryDirectory(dir=Twite.build()) as folder:
            task, filling = replace(row.task, cache=Path(folder)), {k.name: Score() for k in kinds}
            self.start_each(kinds, task, oracle, filling)
            for name, score in filling.items():
                row.cached.setdefault(name, Score(wrong=score.wrong, failed=score.failed))
                row.filling_ms[name] = min(score.first_ms, default=0)
            self.start_each(kinds * self.starts, task, oracle, row.cached)
