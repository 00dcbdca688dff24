"""Keeps the measurements, and compares Twite's with its peers'."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .converted import CONVERTED
from .runtimes import CONTENDERS, Runtime, Task, Twite

RUNTIMES: list[type[Runtime]] = [*CONTENDERS, *CONVERTED]
PEERS = [kind.name for kind in RUNTIMES if kind is not Twite]


@dataclass
class Score:
    """One runtime on one model. Of each list the least counts, and the rest show the spread."""

    turns: dict[int, list[float]] = field(default_factory=dict)  # Milliseconds, by thread count.
    # These have an entry for each fresh process, on the fewest threads.
    first_ms: list[float] = field(default_factory=list)
    open_ms: list[float] = field(default_factory=list)
    added_mb: list[float] = field(default_factory=list)
    wrong: str | None = None
    failed: str | None = None

    @property
    def is_right(self) -> bool:
        return not (self.wrong or self.failed)


Costs = Callable[[Score], list[float]]


def run_ms(threads: int) -> Costs:
    return lambda score: score.turns.get(threads, [])


def first_ms(score: Score) -> list[float]:
    return score.first_ms


def added_mb(score: Score) -> list[float]:
    return score.added_mb


@dataclass
class Row:
    task: Task
    scores: dict[str, Score]  # Of the runtimes that take it.
    cached: dict[str, Score] = field(default_factory=dict)  # With a full cache.
    filling_ms: dict[str, float] = field(default_factory=dict)  # The first result that filled it.

    def best(self, costs: Costs, names: list[str]) -> list[float]:
        """Those of the best of these runtimes that is right; empty if there is none."""
        right = [costs(s) for name, s in self.scores.items() if name in names and s.is_right]
        return min((each for each in right if each and min(each) > 0), key=min, default=[])

    def lead(self, costs: Costs, peers: list[str] = PEERS) -> float | None:
        """The best peer's least cost over Twite's."""
        theirs, ours = self.best(costs, peers), self.best(costs, [Twite.name])
        return min(theirs) / min(ours) if theirs and ours else None

    def leads(self, costs: Costs) -> list[float]:
        """The same for each turn or fresh process alone."""
        pairs = zip(self.best(costs, PEERS), self.best(costs, [Twite.name]), strict=False)
        return [theirs / ours for theirs, ours in pairs]

    def speed(self, threads: int, peers: list[str]) -> float | None:
        return self.lead(run_ms(threads), peers)

    def cached_lead(self) -> float | None:
        """Twite's first result with a cache, against the quickest peer's without."""
        theirs, ours = self.best(first_ms, PEERS), self.cached[Twite.name]
        return min(theirs) / min(ours.first_ms) if theirs and ours.is_right else None
