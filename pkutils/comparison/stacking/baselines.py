"""What a clinician would do without machine learning, and what the trees make of a change of dose."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from pkutils.arrays import Floats
from pkutils.comparison.stacking.cohorts import Cohorts
from pkutils.data.feature_table import FeatureTable
from pkutils.learning.preprocessing import Feature, usable_features
from pkutils.learning.stack_model import StackModel

SMALL = 4  # features beside the dose


def baselines(
    cohorts: Cohorts, selected: Sequence[Feature], dose: str | None, on_clearance: Sequence[str] = ()
) -> dict[str, Floats]:
    """Predictions of the validation cohort, each fitted to the derivation cohort on the log scale.

    The steady-state PK model is C = dose rate / CL, where each of `on_clearance` multiplies CL.
    """
    known, logs = ~cohorts.held_out, np.log(cohorts.table.levels)

    def regression(features: Sequence[Feature], extra: Floats, offset: Floats) -> Floats:
        columns = cohorts.preprocessor(features).transform(cohorts.table.features) if features else extra[:, None] * 0
        design = np.column_stack([columns, extra])
        return np.exp(
            LinearRegression().fit(design[known], (logs - offset)[known]).predict(design[~known]) + offset[~known]
        )

    nothing = np.zeros(len(logs))
    if dose is None:
        return {
            "Same for everyone": regression([], nothing, nothing),
            "Linear model": regression(selected, nothing, nothing),
        }
    given = cohorts.table.features[dose].to_numpy()
    log_dose = np.log(np.where(given > 0, given, np.median(given[known & (given > 0)])))
    others = [feature for feature in selected if feature.column != dose]
    found = {
        "Proportional to dose": regression([], nothing, log_dose),
        "Linear in log dose": regression(others[:SMALL], log_dose, nothing),
    }
    if on_clearance:
        factors = usable_features(cohorts.derivation.features[list(on_clearance)])
        found["Steady-state PK"] = regression(factors, nothing, log_dose)
    return found


def dose_changes(model: StackModel, table: FeatureTable, true_levels: Floats | None = None) -> pd.DataFrame:
    """The median factor by which the trees' prediction moves when the dose column is edited.

    With the true levels of a simulation, whose kinetics are linear, also the MAE of that reading and of scaling.
    """
    current, rows = model.levels(table.features), {}
    for factor in (0.5, 1.0, 1.5, 2.0):
        read_off = model.levels(table.features.assign(**{str(model.dose): table.features[model.dose] * factor}))
        rows[factor] = {"trees": float(np.median(read_off / current))}
        if true_levels is not None:
            errors = {"trees MAE": read_off - factor * true_levels, "scaled MAE": factor * (current - true_levels)}
            rows[factor] |= {name: float(np.abs(error).mean()) for name, error in errors.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("dose factor")
