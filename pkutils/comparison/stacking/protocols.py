"""How much of a score comes from meeting the same patient twice?"""

import numpy as np

from pkutils.arrays import Floats, Mask
from pkutils.caching import remembered
from pkutils.comparison.stacking.choices import Recipe
from pkutils.comparison.stacking.cohorts import Cohorts, Protocol
from pkutils.comparison.stacking.evaluation import fit_model
from pkutils.data.feature_table import FeatureTable
from pkutils.learning.learners import PUBLISHED
from pkutils.learning.preprocessing import usable_features
from pkutils.validation import patient_folds


@remembered
def by_row_instead(cohorts: Cohorts, recipe: Recipe) -> Floats:
    """A patient-wise validation cohort, predicted under the published protocol.

    Its rows are held out a fifth at a time, so the others are learned from. As many derivation rows
    are dropped as are gained, so that the training set is no larger.
    """
    held_out, random = np.flatnonzero(cohorts.held_out), np.random.default_rng(cohorts.seed)
    predicted = np.empty(len(cohorts.held_out))
    for rows in patient_folds(held_out, 5, cohorts.seed):
        dropped = random.choice(np.flatnonzero(~cohorts.held_out), len(held_out) - len(rows), replace=False)
        kept = np.setdiff1d(np.arange(len(predicted)), dropped)
        predicted[rows] = _predict(cohorts.table.take(kept), np.isin(kept, rows), "published", cohorts.seed, recipe)
    return predicted[held_out]


@remembered
def cross_validated(table: FeatureTable, protocol: Protocol, seed: int) -> Floats:
    """Every row predicted in five folds, by the paper's tuned stack on all usable features. Nothing is chosen."""
    groups = table.patients if protocol == "patient-wise" else np.arange(len(table.levels))
    predicted = np.empty(len(groups))
    for fold in patient_folds(groups, 5, seed):
        held_out = np.isin(groups, fold)
        recipe = Recipe(PUBLISHED, tuple(usable_features(table.features[~held_out])))
        predicted[held_out] = _predict(table, held_out, protocol, seed, recipe)
    return predicted


def _predict(table: FeatureTable, held_out: Mask, protocol: Protocol, seed: int, recipe: Recipe) -> Floats:
    return fit_model(Cohorts(table, held_out, protocol, seed), recipe).levels(table.features[held_out])
