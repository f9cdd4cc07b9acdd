"""Event tables derived from another: a patient's curve, and single dosing occasions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pkutils.arrays import Floats
from pkutils.data.events import Events
from pkutils.data.rows import RECORD, starts_of_runs


def fullest_episode(events: Events, patient: int) -> Events:
    """The stretch of one patient's record, from one reset to the next, that has most levels."""
    own = events.subset([patient])
    episode = np.cumsum(own.records["resets"])
    return own.take(episode == np.bincount(episode, np.isfinite(own.records["level"])).argmax())


def sampled_at(episode: Events, times: Floats) -> Events:
    """One patient's record with its samples replaced by samples at these rising times in its last episode."""
    count, last = len(episode.records), np.flatnonzero(episode.records["resets"])[-1]
    before = last + np.maximum(np.searchsorted(episode.records["time"][last:], times, side="right") - 1, 0)
    order = np.argsort(np.append(np.arange(count), before), kind="stable")
    added = np.zeros(len(times), RECORD)
    added["time"], added["is_sample"], added["patient"] = times, True, episode.patients[0]
    records = np.append(episode.records, added)
    records["is_sample"][:count], records["level"], records["censoring"] = False, np.nan, 0
    records["line"] = np.arange(len(records))
    return episode.take(np.append(np.arange(count), before)[order], records[order])


def by_occasion(events: Events) -> Events:
    """Each dose that is followed by samples, as if it were a new patient's only dose, at time 0.

    The samples keep their time after dose, and their covariates. All earlier doses are forgotten,
    and samples before any dose are dropped.
    """
    dosed = np.flatnonzero(events.last_doses["is_dose"])
    dosed = dosed[np.argsort(events.sample_rows[dosed])]
    last, sample_rows = events.last_doses[dosed], events.sample_rows[dosed]
    opens = starts_of_runs(last["origin"]) | starts_of_runs(last["time"])
    occasion = np.cumsum(opens) - 1

    samples, doses = events.records[sample_rows], events.records[last["origin"][opens]]
    samples["time"], samples["patient"] = events.time_after_dose[dosed], occasion
    owners = doses["patient"].copy()
    doses["time"], doses["patient"], doses["resets"], doses["additional"] = 0.0, occasion[opens], True, 0
    doses["steady"] *= doses["amount"] == 0  # a constant infusion has no single dose to fall back on
    records = np.append(doses, samples)
    order = np.argsort(records["patient"], kind="stable")
    origin = np.append(sample_rows[opens], sample_rows)[order]

    columns = {
        name: replace(c, values=events.as_known(name)[origin]) for name, c in events.columns.items() if not c.problem
    }
    nth = pd.Series(owners).groupby(owners).cumcount() + 1
    ids = pd.Index([f"{name}/{n}" for name, n in zip(events.ids[owners], nth, strict=True)])
    return replace(events, records=records[order], ids=ids, columns=columns)
