"""The stacking paper's ten candidate regressors, and the grids that tune them."""

from typing import Any

from sklearn import ensemble, linear_model, neighbors, svm, tree

Settings = dict[str, Any]

TITLES = {
    "ETR": "Extra trees",
    "XGBR": "XGBoost",
    "RFR": "Random forest",
    "BR": "Bagging",
    "GBR": "Gradient boosting",
    "SVR": "Support vectors",
    "KNR": "Nearest neighbours",
    "DTR": "Decision tree",
    "ABR": "AdaBoost",
    "MLR": "Linear regression",
}
_CLASSES = {
    "ETR": ensemble.ExtraTreesRegressor,
    "RFR": ensemble.RandomForestRegressor,
    "BR": ensemble.BaggingRegressor,
    "GBR": ensemble.GradientBoostingRegressor,
    "SVR": svm.SVR,
    "KNR": neighbors.KNeighborsRegressor,
    "DTR": tree.DecisionTreeRegressor,
    "ABR": ensemble.AdaBoostRegressor,
    "MLR": linear_model.LinearRegression,
}

PUBLISHED: dict[str, Settings] = {  # Table 5, less the values that are the libraries' defaults
    "ETR": {"n_estimators": 251, "max_depth": 30, "max_features": "sqrt"},
    "XGBR": {"n_estimators": 271, "max_depth": 8, "min_child_weight": 4, "learning_rate": 0.19},
    "RFR": {"n_estimators": 102, "max_depth": 23},
    "BR": {"n_estimators": 106, "max_features": 0.9},
    "GBR": {"n_estimators": 178, "max_depth": 8, "min_samples_split": 3},
}
LIGHT: dict[str, Settings] = {  # for a stack that is fitted many times over
    "ETR": {"n_estimators": 20, "min_samples_leaf": 5},
    "GBR": {"n_estimators": 30, "learning_rate": 0.15, "min_samples_leaf": 5},
    "MLR": {},
}
_SMALL: dict[str, dict[str, list[Any]]] = {
    "ETR": {"max_features": ["sqrt", 1.0], "min_samples_leaf": [1, 5]},
    "XGBR": {"max_depth": [8, 3], "learning_rate": [0.19, 0.03]},
    "RFR": {"min_samples_leaf": [1, 5, 15]},
    "BR": {"max_samples": [1.0, 0.2]},
    "GBR": {"max_depth": [8, 3], "learning_rate": [0.1, 0.03]},
    "SVR": {"C": [1.0, 0.3, 3.0]},
    "KNR": {"n_neighbors": [5, 15]},
    "DTR": {"min_samples_leaf": [1, 10, 30]},
    "ABR": {"learning_rate": [1.0, 0.3], "loss": ["linear", "exponential"]},
    "MLR": {},
}
_WIDER: dict[str, dict[str, list[Any]]] = {
    "ETR": {"max_depth": [10], "min_samples_leaf": [2, 10]},
    "XGBR": {"max_depth": [2, 5], "learning_rate": [0.08], "subsample": [1.0, 0.7]},
    "RFR": {"max_depth": [8], "max_features": [1.0, "sqrt"]},
    "BR": {"max_features": [0.6], "max_samples": [0.5]},
    "GBR": {"max_depth": [2, 5], "min_samples_leaf": [1, 10]},
    "SVR": {"C": [10.0], "epsilon": [0.1, 0.02], "gamma": ["scale", 0.1]},
    "KNR": {"n_neighbors": [10]},
    "DTR": {"max_depth": [None, 4, 8]},
    "ABR": {"n_estimators": [50, 150]},
    "MLR": {},
}


def make_learner(name: str, settings: Settings, seed: int) -> Any:
    if name == "XGBR":
        from xgboost import XGBRegressor  # slow to import, and most studies never need it

        return XGBRegressor(n_jobs=1, random_state=seed, **settings)
    learner = _CLASSES[name](**settings)
    return learner.set_params(random_state=seed) if "random_state" in learner.get_params() else learner


def grid(name: str, wide: bool = False) -> dict[str, list[Any]]:
    """Values to try. One combination is always the paper's own."""
    values = {setting: [value] for setting, value in PUBLISHED.get(name, {}).items()} | _SMALL[name]
    more = _WIDER[name] if wide else {}
    return {setting: values.get(setting, []) + more.get(setting, []) for setting in values | more}


def make_learners(chosen: dict[str, Settings], seed: int) -> dict[str, Any]:
    return {name: make_learner(name, settings, seed) for name, settings in chosen.items()}
