"""One patient's curve with its uncertainty, and candidate regimens to try for them."""

from dataclasses import dataclass

import numpy as np

from pkutils.arrays import Floats
from pkutils.data import Events
from pkutils.data.reshaping import sampled_at
from pkutils.data.units import conversion
from pkutils.kinetics.forecasting import Bayesian
from pkutils.kinetics.model import Model
from pkutils.kinetics.regimens import Plan, continued, end_of_record

_ROUND_DOSES = np.outer(10.0 ** np.arange(-4, 7), [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5]).ravel().round(8)


@dataclass(frozen=True, eq=False)
class Outlook:
    times: Floats
    band: Floats  # the 5th, 50th and 95th percentile of the true concentration
    sample_times: Floats
    levels: Floats
    known: int  # how many of those levels the band has seen
    dose_times: Floats


def outlook(
    model: Model, events: Events, known: int | None = None, plan: Plan | None = None, factor: float = 1.0
) -> Outlook:
    """The patient's last episode, from their first `known` levels or all of them, and then under `plan`."""
    order = np.argsort(events.sample_rows)
    measured = order[~np.isnan(events.samples["level"][order])]
    known = len(measured) if known is None else known
    records = events.records.copy()
    records["level"][events.sample_rows[measured[known:]]] = np.nan
    bayesian = Bayesian(model)
    etas = bayesian.posterior(events.take(np.arange(len(records)), records)).etas[::8]

    last = np.flatnonzero(records["resets"])[-1]
    end = plan.last_dose + plan.interval if plan else end_of_record(events)
    start = records["time"][last]
    times = np.linspace(start, max(end, start + 1e-6), 601)[1:]
    grid = sampled_at(continued(events, plan, np.zeros(0)), times)
    band = np.quantile(bayesian.curves(grid, etas), [0.05, 0.5, 0.95], axis=0) * np.where(
        times > (plan.start if plan else end), factor, 1
    )
    shown = measured[events.sample_rows[measured] >= last]
    doses = grid.timeline["time"][grid.timeline["is_dose"] & (grid.timeline["origin"] >= last)]
    return Outlook(
        times,
        band,
        events.samples["time"][shown],
        events.samples["level"][shown],
        known - (len(measured) - len(shown)),
        doses,
    )


def round_doses(events: Events) -> list[float]:
    """Round numbers from a quarter to four times the patient's last dose."""
    given = events.records["amount"][events.records["amount"] > 0]
    return (
        _ROUND_DOSES[(given[-1] / 4 <= _ROUND_DOSES) & (4 * given[-1] >= _ROUND_DOSES)].tolist() if len(given) else []
    )


def usual_intervals(model: Model) -> list[float]:
    return [hours * (conversion("h", model.units.time) or 1) for hours in (8.0, 12.0, 24.0)]
