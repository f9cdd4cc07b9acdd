"""The one outer cross-validation loop."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from pkutils.arrays import Floats, Integers
from pkutils.comparison.methods import Method
from pkutils.comparison.registry import resolve
from pkutils.comparison.results import Comparison, Fold
from pkutils.comparison.training import Training
from pkutils.data import Events, read_events
from pkutils.data.reader import EventSource
from pkutils.data.schema import Number, Schema, Whole, checking
from pkutils.errors import InputError
from pkutils.kinetics.least_squares import EPSILON, Residuals
from pkutils.kinetics.model import ModelSource, read_model
from pkutils.kinetics.prediction import Predictor
from pkutils.parallel import run_jobs
from pkutils.validation import child_seed, conformal_quantile, patient_folds

Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
Repeats = Annotated[Whole, Field(ge=1, le=1000)]
Folds = Annotated[Whole, Field(ge=2)]
Share = Annotated[Number, Field(gt=0, lt=1)]


class _Plan(Schema):
    seed: Seed
    repeats: Repeats
    folds: Folds
    inner_folds: Folds
    coverage: Share


def compare(
    model: ModelSource,
    events: EventSource,
    methods: Sequence[str | Method] | None = None,
    *,
    repeats: int = 5,
    folds: int = 5,
    inner_folds: int = 4,
    seed: int = 0,
    coverage: float = 0.9,
    residuals: Residuals = "log",
    workers: int | None = None,
) -> Comparison:
    """Predict every patient with each method, fitted without that patient, on the same folds.

    Intervals are conformal, from the errors in the training patients' inner folds.

    >>> comparison = compare("theophylline", "theophylline", ["mechanistic", "constrained"], repeats=1)
    >>> list(comparison.predictions.columns)
    ['ID', 'TIME', 'DV', 'repeat', 'method', 'prediction', 'lower', 'upper']
    """
    with checking("compare"):
        _Plan(seed=seed, repeats=repeats, folds=folds, inner_folds=inner_folds, coverage=coverage)
    chosen, predictor = resolve(methods), Predictor(read_model(model), read_events(events))
    check_enough_patients(predictor.events, folds, inner_folds)
    everyone = Training(predictor.model, predictor.events, seed, inner_folds, residuals)
    jobs = [
        (repeat, fold, patients)
        for repeat in range(repeats)
        for fold, patients in enumerate(
            patient_folds(everyone.events.samples["patient"], folds, child_seed(seed, repeat))
        )
    ]
    done = run_jobs(partial(_run_fold, everyone, chosen, coverage), jobs, "Folds", workers)
    return Comparison(predictor.events, predictor.loggable(), done, seed)


def check_enough_patients(events: Events, folds: int, inner_folds: int) -> None:
    count = len(np.unique(events.samples["patient"][~np.isnan(events.levels)]))
    needed = max(folds, -(-inner_folds * folds // (folds - 1)))
    if count < needed:
        raise InputError(
            f"{events.source.name} has {count} patient(s) with levels, but {folds} outer and {inner_folds} inner "
            f"folds need at least {needed}. Add patients, or lower folds and inner_folds."
        )


def _run_fold(everyone: Training, methods: list[Method], coverage: float, job: tuple[int, int, Integers]) -> Fold:
    repeat, fold, patients = job
    split = everyone.holding_out(patients, child_seed(everyone.seed, repeat, fold))
    fitted, predictions = {}, {}
    for method in methods:
        fitted[method.name] = deepcopy(method).fit(split.training)
        predicted = _predict(fitted[method.name], split.blinded)
        factor = np.exp(_calibrate(method, fitted[method.name], split.training, coverage))
        upper = predicted * factor if np.isfinite(factor) else np.full_like(predicted, np.inf)
        predictions[method.name] = np.array([predicted, predicted / factor, upper])
    choices = {name: method.choices for name, method in fitted.items() if hasattr(method, "choices")}
    kept = fitted if repeat == 0 else {}
    return Fold(
        repeat,
        fold,
        patients,
        np.flatnonzero(split.samples),
        predictions,
        choices,
        split.training.mechanistic,
        kept,
    )


def _predict(method: Method, events: Events) -> Floats:
    predicted = np.asarray(method.predict(events), float)
    if predicted.shape != events.levels.shape or not np.isfinite(predicted).all():
        raise InputError(f"The method '{method.name}' must predict one finite number for each sample.")
    return predicted


def _calibrate(method: Method, fitted: Method, training: Training, coverage: float) -> float:
    """The half-width of the interval on the log scale."""
    predicted = getattr(fitted, "out_of_fold", None)
    if predicted is None:
        predicted = training.out_of_fold(lambda split: _predict(deepcopy(method).fit(split.training), split.blinded))
    used = training.once("loggable", lambda: Predictor(training.model, training.events).loggable())
    levels = training.events.levels[used]
    errors = np.abs(np.log(np.maximum(predicted[used], EPSILON * np.median(levels)) / levels))
    return conformal_quantile(errors, training.events.samples["patient"][used], coverage)
