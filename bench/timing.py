"""Times runners against each other, in interleaved rounds."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

SAMPLE_SECONDS = 0.1
# Long enough for every runtime's idle threads to stop spinning.
PAUSE_SECONDS = 0.03


class Repeatable(Protocol):
    def repeat(self, calls: int) -> None: ...


@dataclass(frozen=True)
class Timing:
    """Seconds per call: the median of the rounds, and their interquartile range."""

    median: float
    spread: float


def sample(runner: Repeatable, calls: int) -> float:
    time.sleep(PAUSE_SECONDS)
    # The others have just had the caches, so one call comes before the clock.
    runner.repeat(1)
    start = time.perf_counter()
    runner.repeat(calls)
    return (time.perf_counter() - start) / calls


def calls_per_sample(runner: Repeatable) -> int:
    calls = 1
    while (seconds := sample(runner, calls)) * calls < SAMPLE_SECONDS / 10:
        calls *= 10
    return max(1, round(SAMPLE_SECONDS / seconds))


def measure(runners: Mapping[str, Repeatable], rounds: int) -> dict[str, Timing]:
    calls = {name: calls_per_sample(runner) for name, runner in runners.items()}
    samples: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            samples[name].append(sample(runner, calls[name]))
    timings = {}
    for name, seconds in samples.items():
        low, median, high = statistics.quantiles(seconds, n=4)
        timings[name] = Timing(median, high - low)
    return timings
