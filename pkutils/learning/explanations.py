"""LIME and partial dependence of a fitted stack, in clinical units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from pkutils.arrays import Floats
from pkutils.learning.preprocessing import Feature
from pkutils.learning.stack_model import StackModel


@dataclass(frozen=True, eq=False)
class Explanation:
    """One prediction, explained once for each seed."""

    effects: pd.DataFrame  # conditions × seeds: the change in ln(level) that LIME credits to each
    local_r2: Floats
    local_levels: Floats
    level: float

    @property
    def rank_agreement(self) -> float:
        """The lowest Spearman correlation between two seeds' effects."""
        pairs = combinations(self.effects.columns, 2)
        return min((self.effects[a].corr(self.effects[b], method="spearman") for a, b in pairs), default=np.nan)


def explain(model: StackModel, row: pd.DataFrame, training: pd.DataFrame, seeds: Sequence[int]) -> Explanation:
    """LIME with its defaults: 5,000 samples, quartile bins and a ridge model."""
    from lime.lime_tabular import LimeTabularExplainer  # slow to import

    preprocessor, features = model.preprocessor, model.features
    background, point = (preprocessor.unscale(preprocessor.transform(frame)) for frame in (training, row))
    indicators = [position for position, feature in enumerate(features) if feature.labels]
    effects, fits = {}, []
    for seed in seeds:  # a new explainer each time, as a used one has moved on from its seed
        explainer = LimeTabularExplainer(
            background, mode="regression", categorical_features=indicators, random_state=seed
        )
        found = explainer.explain_instance(
            point[0], lambda rows: model.stack.predict(preprocessor.scale(rows)), num_features=len(features)
        )
        effects[seed] = [weight for _, weight in sorted(found.local_exp[1])]
        fits.append((found.score, found.local_pred[0]))
    conditions = [_condition(feature, value) for feature, value in zip(features, point[0], strict=True)]
    r2, local = np.array(fits).T
    return Explanation(pd.DataFrame(effects, conditions), r2, np.exp(local), float(model.levels(row)[0]))


def _condition(feature: Feature, value: float) -> str:
    if feature.labels:
        return feature.name if value else feature.name.replace(f"{feature.column}: ", f"{feature.column}: not ", 1)
    return f"{feature.name} = {value:.3g}"


@dataclass(frozen=True, eq=False)
class Dependence:
    features: list[Feature]
    grids: list[Floats]
    levels: Floats  # the geometric mean of the predictions at each grid point


def partial_dependence(model: StackModel, frame: pd.DataFrame, columns: Sequence[int], points: int = 20) -> Dependence:
    """For one or two features, from their 2nd to their 98th percentile."""
    preprocessor = model.preprocessor
    scaled, grids = preprocessor.transform(frame), []
    for column in columns:
        seen = np.unique(scaled[:, column])
        low, high = np.quantile(scaled[:, column], [0.02, 0.98])
        spread = np.unique(np.linspace(low, high, points))
        grids.append(
            seen if len(seen) <= points else spread if len(spread) > 1 else np.linspace(seen[0], seen[-1], points)
        )
    levels = np.exp(model.stack.partial_dependence(scaled, columns, grids))
    clinical = [grid * preprocessor.span_[c] + preprocessor.low_[c] for grid, c in zip(grids, columns, strict=True)]
    return Dependence([model.features[column] for column in columns], clinical, levels)
