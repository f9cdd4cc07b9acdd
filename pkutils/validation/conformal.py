"""Prediction intervals from out-of-sample errors, with every patient counting the same."""

import numpy as np

from pkutils.arrays import Floats, Integers


def conformal_quantile(errors: Floats, patients: Integers, coverage: float) -> float:
    """The error that a new patient's level stays within, with probability `coverage`.

    Each of the K patients has weight 1/(K + 1), shared among their levels. The last share is the new
    patient's, at infinity, so too few patients give an infinite quantile.
    """
    distinct, owner, counts = np.unique(patients, return_inverse=True, return_counts=True)
    order = np.argsort(errors)
    reached = np.cumsum(1 / counts[owner[order]]) >= coverage * (len(distinct) + 1) - 1e-9
    return float(errors[order[reached.argmax()]]) if reached.any() else np.inf
