"""The one way in to fitting."""

from typing import Literal

from pkutils.data import read_events
from pkutils.data.reader import EventSource
from pkutils.errors import InputError
from pkutils.kinetics.least_squares import Residuals, fit_least_squares
from pkutils.kinetics.model import ModelSource, read_model
from pkutils.kinetics.results import Fit


def fit(
    model: ModelSource,
    events: EventSource,
    *,
    method: Literal["least-squares"] | None = None,
    residuals: Residuals = "log",
    starts: int = 4,
) -> Fit:
    """Fit a model's typical values and covariate effects by least squares.

    >>> fit("phenobarbital", "phenobarbital", method="least-squares").converged
    True
    """
    model, events = read_model(model), read_events(events)
    if method is None and model.random:
        raise InputError(
            "The model has an omega, which least squares cannot estimate. Remove it, or pass "
            "method='least-squares' to fit the typical values alone."
        )
    return fit_least_squares(model, events, residuals, starts)
