"""The correction inside the ODE as a method to compare, and experiments on the paper's three propositions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from pkutils.arrays import Floats
from pkutils.comparison.training import Split, Training
from pkutils.data import Events
from pkutils.kinetics.model import DISPOSITION
from pkutils.learning.ode.model import CorrectedOde, fit_ode


class Ode:
    """The penalty is chosen in the inner folds, by mean patient-level MAE."""

    name = "ode"

    def __init__(self, alpha: float = 0.5, penalties: Sequence[float] = (0.1, 1.0, 10.0), joint: bool = True) -> None:
        self.alpha, self.penalties, self.joint = alpha, penalties, joint

    def fit(self, training: Training) -> Self:
        def each_penalty(split: Split) -> Floats:
            return np.column_stack(
                [self._fitted(split.training, p).predict(split.blinded, 1e-6) for p in self.penalties]
            )

        predictions = training.out_of_fold(each_penalty)
        best = int(training.mean_patient_mae(predictions).argmin())
        self.out_of_fold, self.choices = predictions[:, best], {"penalty": self.penalties[best]}
        self.ode = self._fitted(training, self.penalties[best])
        return self

    def _fitted(self, training: Training, penalty: float) -> CorrectedOde:
        return fit_ode(training.mechanistic.model, training.events, self.alpha, penalty, self.joint)

    def predict(self, events: Events) -> Floats:
        return self.ode.predict(events)


def continuity(ode: CorrectedOde, events: Events) -> pd.DataFrame:
    """The largest change in any prediction, relative to the highest, against the size of a nudge."""

    def dosed(factor: float) -> Events:
        records = events.records.copy()
        records["amount"] *= factor
        return replace(events, records=records)

    nudges: dict[str, Callable[[float], Floats]] = {
        "Doses": lambda size: ode.predict(dosed(1 + size), 1e-10),
        "CL": lambda size: replace(ode, model=ode.model.scaled("CL", 1 + size)).predict(events, 1e-10),
        "The correction's weights": lambda size: replace(ode, weights=ode.weights + size).predict(events, 1e-10),
    }
    for name in [name for name in ode.model.covariates + events.covariates if events.column(name).labels is None][:1]:
        nudges[f"The covariate {name}"] = lambda size, name=name: ode.predict(events.with_scaled(name, 1 + size), 1e-10)  # type: ignore[misc]
    sizes, here = np.geomspace(1e-5, 0.1, 5), ode.predict(events, 1e-10)
    return pd.DataFrame(
        {name: [np.abs(nudge(size) - here).max() / here.max() for size in sizes] for name, nudge in nudges.items()},
        sizes,
    )


def sensitivities(ode: CorrectedOde, events: Events) -> Floats:
    """Samples × parameters: the derivative of each prediction in the log of each clearance and volume."""

    def moved(name: str, step: float) -> Floats:
        return replace(ode, model=ode.model.scaled(name, np.exp(step))).predict(events, 1e-10)

    return np.column_stack(
        [(moved(name, 1e-3) - moved(name, -1e-3)) / 2e-3 for name in DISPOSITION if name in ode.model.parameters]
    )


def sensitivity_gap(ode: CorrectedOde, events: Events) -> pd.Series:
    """‖S − S⁰‖ / ‖S⁰‖ against α. With the weights fixed, the correction's derivatives are proportional to α."""
    plain, alphas = sensitivities(replace(ode, alpha=0), events), np.geomspace(0.002, 0.5, 7)
    return pd.Series(
        [
            np.linalg.norm(sensitivities(replace(ode, alpha=a), events) - plain, 2) / np.linalg.norm(plain, 2)
            for a in alphas
        ],
        alphas,
    )


def distinguishability(ode: CorrectedOde, events: Events) -> pd.DataFrame:
    """The smallest singular value of S against α, as a share of the uncorrected one.

    Beside the fitted correction is the most harmful one, which holds elimination at its lower bound.
    """
    opposed = np.zeros_like(ode.weights)
    opposed[0, 0] = -20
    alphas = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99, 1])
    smallest = {
        name: [
            np.linalg.svd(sensitivities(replace(ode, alpha=a, weights=weights), events), compute_uv=False)[-1]
            for a in alphas
        ]
        for name, weights in {"The fitted correction": ode.weights, "One that cancels elimination": opposed}.items()
    }
    table = pd.DataFrame(smallest, alphas)
    return table / table.iloc[0]
