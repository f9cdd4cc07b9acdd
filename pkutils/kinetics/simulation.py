"""Simulated levels: random effects and residual error on top of the model."""

import numpy as np
import pandas as pd

from pkutils.arrays import Floats
from pkutils.data import read_events
from pkutils.data.reader import EventSource
from pkutils.kinetics.model import COLUMN, Error, Model, ModelSource, read_model
from pkutils.kinetics.prediction import Predictor


def simulate(model: ModelSource, events: EventSource, seed: int = 0) -> pd.DataFrame:
    """Simulated levels at the table's sample rows: ID TIME DV. Additive error can make a level negative.

    >>> simulate("phenobarbital", "phenobarbital", seed=0).shape
    (155, 3)
    """
    predictor, random = Predictor(read_model(model), read_events(events)), np.random.default_rng(seed)
    return predictor.events.sample_table(DV=draw_levels(predictor, random))


def draw_levels(predictor: Predictor, random: np.random.Generator) -> Floats:
    model, events = predictor.model, predictor.events
    etas = draw_etas(model, len(events.ids), random)
    if model.by_occasion:
        spread = np.array([model.parameters[name].iov if name in model.parameters else 0 for name in COLUMN])
        etas = etas[:, None] + spread * random.standard_normal((len(etas), events.occasions.max() + 1, len(COLUMN)))
    return add_error(predictor(etas=etas), model.error, random)


def draw_etas(model: Model, patients: int, random: np.random.Generator) -> Floats:
    """η ~ N(0, Ω) for each patient, in the solver's columns."""
    etas = np.zeros((patients, len(COLUMN)))
    draws = random.standard_normal((patients, len(model.random)))
    etas[:, [COLUMN[name] for name in model.random]] = draws @ np.linalg.cholesky(model.covariance).T
    return etas


def add_error(concentrations: Floats, error: Error, random: np.random.Generator) -> Floats:
    noise = random.standard_normal(concentrations.shape)
    if error.log:
        return concentrations * np.exp(error.log * noise)
    return concentrations + np.sqrt(error.additive**2 + (error.proportional * concentrations) ** 2) * noise
