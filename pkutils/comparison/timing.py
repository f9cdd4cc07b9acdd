"""Wall-clock time of a piece of work, by the paper's protocol."""

import time
from collections.abc import Callable, Mapping

import pandas as pd
from threadpoolctl import threadpool_limits

_LONG_ENOUGH = 0.02  # seconds; a single quicker call is mostly the clock's own noise


def time_stages(stages: Mapping[str, Callable[[], object]], runs: int = 3) -> pd.DataFrame:
    """Seconds per call on one thread: the mean and SD of `runs` runs, after one unrecorded warm-up."""
    with threadpool_limits(1):
        measured = {name: [_seconds_per_call(stage) for _ in range(1 + runs)][1:] for name, stage in stages.items()}
    return pd.DataFrame(measured).agg(["mean", "std"]).T.set_axis(["seconds", "SD"], axis=1).rename_axis("stage")


def _seconds_per_call(stage: Callable[[], object]) -> float:
    calls, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < _LONG_ENOUGH or not calls:
        stage()
        calls += 1
    return elapsed / calls
