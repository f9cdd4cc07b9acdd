"""One patient's record, continued with a regimen that has not been given yet."""

from dataclasses import dataclass, replace

import numpy as np

from pkutils.arrays import Floats
from pkutils.data import Events
from pkutils.data.covariates import Covariate
from pkutils.data.rows import RECORD


@dataclass(frozen=True)
class Plan:
    """Doses from `start` on, given as the patient's last one was. `count` None means steady state."""

    start: float
    dose: float
    interval: float
    count: int | None
    duration: float | None = None  # of an infusion, if not that of the last dose

    @property
    def last_dose(self) -> float:
        return self.start + self.interval * ((self.count or 1) - 1)


def end_of_record(events: Events) -> float:
    """The last row or dose. ADDL doses past the last row count as given."""
    last = events.records[np.flatnonzero(events.records["resets"] | (events.records["steady"] == 1))[-1] :]
    return float((last["time"] + last["additional"] * last["interval"]).max())


def next_dose_time(events: Events) -> float:
    """When the next dose is due: one interval after the last, and not before the record ends."""
    now, episode = end_of_record(events), events.records[np.flatnonzero(events.records["resets"])[-1] :]
    doses = episode[episode["is_dose"]]
    if not len(doses):
        return now
    last = doses[-1]
    interval = last["interval"] or (last["time"] - doses["time"][-2] if len(doses) > 1 else 0)
    return max(now, float(last["time"] + (last["additional"] + 1) * interval))


def infusion_time(events: Events) -> float:
    given = events.records[events.records["is_dose"] & (events.records["amount"] > 0)]
    if not len(given):
        return 0.0
    return float(given["amount"][-1] / given["rate"][-1] if given["rate"][-1] > 0 else given["duration"][-1])


def continued(events: Events, plan: Plan | None, times: Floats) -> Events:
    """The record with the plan's doses, and samples at these later times in place of its own.

    Covariates stay as last recorded, and the future is a new occasion.
    """
    count, added = len(events.records), np.zeros(bool(plan) + len(times), RECORD)
    added["patient"], added["level"] = events.patients[0], np.nan
    added["time"][bool(plan) :], added["is_sample"][bool(plan) :] = times, True
    if plan:
        given, dose = events.records[events.records["is_dose"]], added[0]
        dose["time"], dose["is_dose"], dose["amount"], dose["interval"] = plan.start, True, plan.dose, plan.interval
        dose["steady"], dose["additional"] = plan.count is None, (plan.count or 1) - 1
        dose["duration"] = infusion_time(events) if plan.duration is None else plan.duration
        if len(given):
            dose["compartment"] = given["compartment"][-1]
            dose["rate"] = min(given["rate"][-1], 0) if plan.duration is None else 0
    records = np.append(events.records, added)
    records["is_sample"][:count], records["level"], records["line"] = False, np.nan, np.arange(len(records))
    longer = events.take(np.minimum(np.arange(len(records)), count - 1), records)
    occasions = np.append(events.occasions, np.full(len(added), events.occasions.max() + 1)).astype(float)
    return replace(longer, columns={**longer.columns, "occ": Covariate("OCC", occasions)})


def with_sample_at(events: Events, time: float) -> Events:
    """One patient's record and levels, with one more sample at a later time and no further dose."""
    records = np.append(events.records, np.zeros(1, RECORD))
    added = records[-1]
    added["time"], added["is_sample"], added["level"] = time, True, np.nan
    added["patient"], added["line"] = events.patients[0], records["line"].max() + 1
    return events.take(np.minimum(np.arange(len(records)), len(records) - 2), records)
