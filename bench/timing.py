"""Times runners against each other, in interleaved rounds."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Pace:
    """How long a runner's turn is, and the pause before it."""

    sample_seconds: float
    pause_seconds: float
    clock: Callable[[], float]


# The pause is long enough for every runtime's idle threads to stop spinning.
MODEL_PACE = Pace(sample_seconds=0.1, pause_seconds=0.03, clock=time.perf_counter)
PAIR_PACE = Pace(sample_seconds=0.01, pause_seconds=0, clock=time.perf_counter)


class Repeatable(Protocol):
    def repeat(self, calls: int) -> None: ...


@dataclass(frozen=True)
class Timing:
    """Seconds per call: the median of the rounds, and their interquartile range."""

    median: float
    spread: float


def summarise(samples: list[float]) -> Timing:
    low, median, high = statistics.quantiles(samples, n=4)
    return Timing(median, high - low)


def sample(runner: Repeatable, calls: int, pace: Pace) -> float:
    time.sleep(pace.pause_seconds)
    # The others have just had the caches, so one call comes before the clock.
    runner.repeat(1)
    start = pace.clock()
    runner.repeat(calls)
    return (pace.clock() - start) / calls


def calls_per_sample(runner: Repeatable, pace: Pace) -> int:
    calls = 1
    while (seconds := sample(runner, calls, pace)) * calls < pace.sample_seconds / 10:
        calls *= 10
    return max(1, round(pace.sample_seconds / seconds))


def measure(
    runners: Mapping[str, Repeatable], rounds: int, pace: Pace = MODEL_PACE
) -> dict[str, Timing]:
    calls = {name: calls_per_sample(runner, pace) for name, runner in runners.items()}
    samples: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            samples[name].append(sample(runner, calls[name], pace))
    return {name: summarise(seconds) for name, seconds in samples.items()}


def paired_ratio(first: Repeatable, second: Repeatable, pairs: int) -> Timing:
    """The first's time over the second's. Short turns, side by side, see the same
    load on the machine, so this resolves a far smaller difference than `measure`."""
    calls = calls_per_sample(first, PAIR_PACE)
    ratios = []
    for pair in range(pairs):
        order = (first, second) if pair % 2 else (second, first)
        seconds = {runner: sample(runner, calls, PAIR_PACE) for runner in order}
        ratios.append(seconds[first] / seconds[second])
    return summarise(ratios)
