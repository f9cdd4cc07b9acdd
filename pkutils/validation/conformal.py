"""Prediction intervals from out-of-sample errors, with every patient counting the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pkutils.arrays import Floats, Integers, Mask
from pkutils.data import Events

_FEWEST_PATIENTS = 15  # for a group of levels to have a width of its own


def conformal_quantile(errors: Floats, patients: Integers, coverage: float) -> float:
    """The error that a new patient's level stays within, with probability `coverage`.

    Each of the K patients has weight 1/(K + 1), shared among their levels. The last share is the new
    patient's, at infinity, so too few patients give an infinite quantile.
    """
    distinct, owner, counts = np.unique(patients, return_inverse=True, return_counts=True)
    order = np.argsort(errors)
    reached = np.cumsum(1 / counts[owner[order]]) >= coverage * (len(distinct) + 1) - 1e-9
    return float(errors[order[reached.argmax()]]) if reached.any() else np.inf


@dataclass(frozen=True)
class Band:
    """Half-widths on the log scale, for samples with no, one, two or more earlier ones.

    A method that does not forecast has one width for first samples and one for the rest.
    """

    half_widths: tuple[float, ...]
    forecasts: bool

    @classmethod
    def calibrated(cls, events: Events, out_of_fold: Floats, used: Mask, coverage: float, forecasts: bool) -> Self:
        levels, patients, group = events.levels[used], events.samples["patient"][used], _group(events, forecasts)[used]
        errors = np.abs(np.log(np.maximum(out_of_fold[used], 1e-6 * np.median(levels)) / levels))
        widths = []
        for number in range(4):
            pools = [group == number, *(group >= fewer for fewer in range(number, 0, -1)), group >= 0]
            rows = next((rows for rows in pools if len(np.unique(patients[rows])) >= _FEWEST_PATIENTS), pools[-1])
            widths.append(conformal_quantile(errors[rows], patients[rows], coverage))
        return cls(tuple(widths), forecasts)

    def around(self, predicted: Floats, events: Events) -> Floats:
        """The predictions, their lower limits and their upper limits."""
        factor = np.exp(self.half_widths)[_group(events, self.forecasts)]
        upper = np.multiply(predicted, factor, out=np.full(len(factor), np.inf), where=np.isfinite(factor))
        return np.array([predicted, predicted / factor, upper])


def _group(events: Events, forecasts: bool) -> Integers:
    counted = events.informative if forecasts else events.last_doses["is_dose"]
    return np.minimum(events.previous(counted)[0], 3 if forecasts else 1)
