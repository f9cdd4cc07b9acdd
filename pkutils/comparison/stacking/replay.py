"""The paper's self-learning loop, replayed in the order that the levels arrived."""

import numpy as np
import pandas as pd

from pkutils.caching import remembered
from pkutils.comparison.stacking.choices import Recipe
from pkutils.comparison.stacking.cohorts import Cohorts
from pkutils.comparison.stacking.evaluation import fit_model
from pkutils.data.feature_table import FeatureTable
from pkutils.learning.learners import LIGHT, make_learner
from pkutils.learning.preprocessing import usable_features
from pkutils.learning.stack_model import StackModel

_FEATURES = 8
_FEWEST_PATIENTS = 15


@remembered
def replay(table: FeatureTable, periods: int, seed: int) -> pd.DataFrame:
    """Each period's MAE for the first model, the one in use and a challenger trained on all earlier periods.

    None of them has seen the period. A challenger that wins is used from the next period on.
    """
    edges = np.unique(np.quantile(table.order, np.linspace(0, 1, periods + 1)[1:-1], method="lower"))
    period, rows = np.searchsorted(edges, table.order), []
    first = in_use = None
    for now in np.unique(period)[1:]:
        past, arrived = table.take(period < now), table.take(period == now)
        if past.patient_count < _FEWEST_PATIENTS or not usable_features(past.features):
            continue
        challenger = _train(past, seed)
        first, in_use = first or challenger, in_use or challenger
        models = {"first": first, "in use": in_use, "challenger": challenger}
        errors = {
            name: np.abs(model.levels(arrived.features) - arrived.levels).mean() for name, model in models.items()
        }
        adopted = errors["challenger"] < errors["in use"]
        rows.append({"levels seen": len(past.levels), "new levels": len(arrived.levels), **errors, "adopted": adopted})
        in_use = challenger if adopted else in_use
    return pd.DataFrame(rows)


def _train(past: FeatureTable, seed: int) -> StackModel:
    """It chooses its own features: the chapter's were chosen with later levels."""
    cohorts = Cohorts(past, np.zeros(len(past.levels), bool), "patient-wise", seed)
    preprocessor = cohorts.preprocessor()
    x, y, _, _ = cohorts.matrices(preprocessor)
    importance = make_learner("RFR", {"n_estimators": 30, "min_samples_leaf": 5}, seed).fit(x, y).feature_importances_
    best = np.argsort(-importance, kind="stable")[:_FEATURES]
    return fit_model(cohorts, Recipe(LIGHT, tuple(preprocessor.features_[position] for position in best)))
