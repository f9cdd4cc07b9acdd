"""Fitting a recipe to the derivation cohort, and predicting the validation cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import cpu_count

from pkutils.arrays import Floats
from pkutils.caching import remembered
from pkutils.comparison.stacking.choices import Recipe
from pkutils.comparison.stacking.cohorts import Cohorts
from pkutils.data.feature_table import FeatureTable
from pkutils.learning.learners import make_learners
from pkutils.learning.preprocessing import Feature
from pkutils.learning.stack import Stack, WeightedSum
from pkutils.learning.stack_model import StackModel
from pkutils.validation import conformal_quantile
from pkutils.validation.metrics import stacking_score
from pkutils.validation.paired import resampled_patients


def fit_model(cohorts: Cohorts, recipe: Recipe, dose: str | None = None, coverage: float = 0.9) -> StackModel:
    """The stack, with an interval from its out-of-fold errors. Only `patient-wise` calibrates by patient."""
    preprocessor, scale = cohorts.preprocessor(recipe.features), cohorts.label_scale
    x, y, _, _ = cohorts.matrices(preprocessor)
    learners = make_learners(recipe.learners, cohorts.seed)
    stack = Stack(learners, random_state=cohorts.seed, workers=cpu_count()).fit(x, y, cohorts.groups)
    errors = scale * np.abs(stack.meta_.predict(stack.out_of_fold_) - y)
    fitted = WeightedSum(scale * stack.sum_.intercept, stack.sum_.parts, [scale * w for w in stack.sum_.weights])
    weights = dict(zip(learners, stack.meta_.coef_.tolist(), strict=True))
    half_width, table = conformal_quantile(errors, cohorts.groups, coverage), cohorts.table
    return StackModel(
        preprocessor, fitted, half_width, coverage, table.target, dose, table.source.kind == "simulated", weights
    )


fit_stack = remembered(fit_model)


@remembered
def base_predictions(cohorts: Cohorts, recipe: Recipe) -> dict[str, Floats]:
    """Each base learner alone, fitted to the whole derivation cohort."""
    x, y, new_x, _ = cohorts.matrices(cohorts.preprocessor(recipe.features))
    learners = make_learners(recipe.learners, cohorts.seed)
    return {
        name: np.exp(cohorts.label_scale * each.fit(x, y).predict(new_x).astype(float))
        for name, each in learners.items()
    }


def conditions(cohorts: Cohorts, recipe: Recipe, with_gaps: tuple[Feature, ...]) -> pd.DataFrame:
    """The base learners' scores with default and tuned settings, and on `with_gaps` omitted or imputed.

    Omitting changes which rows can be scored, so the imputed models are scored on those rows too.
    """
    defaults, levels = Recipe({name: {} for name in recipe.learners}, recipe.features), cohorts.validation.levels
    runs = {
        "Default": (levels, base_predictions(cohorts, defaults)),
        "Tuned": (levels, base_predictions(cohorts, recipe)),
    }
    numbers = [feature.column for feature in with_gaps if not feature.labels]
    complete = cohorts.table.features[numbers].notna().all(axis=1).to_numpy()
    scored, defaults = complete[cohorts.held_out], replace(defaults, features=with_gaps)
    if not complete.all() and scored.sum() >= 5 and (complete & ~cohorts.held_out).sum() >= 20:
        omitted = replace(cohorts, table=cohorts.table.take(complete), held_out=cohorts.held_out[complete])
        runs["Omitted"] = (levels[scored], base_predictions(omitted, defaults))
        runs["Imputed"] = (
            levels[scored],
            {name: values[scored] for name, values in base_predictions(cohorts, defaults).items()},
        )
    rows = {
        (condition, name): stacking_score(observed, values) | {"Rows": len(observed)}
        for condition, (observed, predictions) in runs.items()
        for name, values in predictions.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["condition", "learner"])


def scores(levels: Floats, predictions: dict[str, Floats]) -> pd.DataFrame:
    rows = {name: stacking_score(levels, values) for name, values in predictions.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def on_papers_scale(levels: Floats, predicted: Floats, highest: float) -> dict[str, float]:
    """Metrics of the label log(C)/log(max C), but IR of the level: the reading that fits the paper's figures."""
    label = stacking_score(np.log(levels) / np.log(highest), np.log(predicted) / np.log(highest))
    return label | {"IR": stacking_score(levels, predicted)["IR"]}


def with_intervals(
    scored: FeatureTable, predictions: dict[str, Floats], seed: int, reference: str | None = None
) -> pd.DataFrame:
    """MAE, and R² of the log level, with 95% bootstrap intervals over patients. Also each one less the reference's."""
    levels, logs = scored.levels, np.log(scored.levels)
    values = np.array(list(predictions.values()))
    errors, squares = np.abs(values - levels), (np.log(values) - logs) ** 2
    base = list(predictions).index(reference) if reference else 0

    def statistics(rows: np.typing.ArrayLike) -> Floats:
        rows = np.asarray(rows)
        mae, r2 = errors[:, rows].mean(axis=1), 1 - squares[:, rows].mean(axis=1) / max(logs[rows].var(), 1e-12)
        return np.array([mae, r2, mae - mae[base], r2 - r2[base]]).T

    low, high = np.quantile(
        [statistics(rows) for rows in resampled_patients(scored.patients, seed)], [0.025, 0.975], axis=0
    )
    table = np.stack([statistics(np.arange(len(levels))), low, high], axis=2).reshape(len(values), -1)
    columns = [
        name + end for name in ("MAE", "log R²", "MAE difference", "log R² difference") for end in ("", " low", " high")
    ]
    return pd.DataFrame(table, pd.Index(list(predictions), name="model"), columns)
