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
from pkutils.comparison.training import Split, Training
from pkutils.data import Events, read_events
from pkutils.data.reader import EventSource
from pkutils.data.schema import Number, Schema, Whole, checking
from pkutils.errors import InputError
from pkutils.kinetics.least_squares import Residuals
from pkutils.kinetics.model import ModelSource, read_model
from pkutils.kinetics.prediction import Predictor
from pkutils.parallel import run_jobs
from pkutils.validation import child_seed, patient_folds
from pkutils.validation.conformal import Band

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
    training, fitted, predictions = split.training, {}, {}
    for method in methods:
        fitted[method.name] = own = deepcopy(method).fit(training)
        out_of_fold = getattr(own, "out_of_fold", None)
        if out_of_fold is None:
            out_of_fold = training.out_of_fold(partial(_fit_and_predict, method))
        band = Band.calibrated(
            training.events, out_of_fold, training.loggable, coverage, getattr(own, "forecasts", False)
        )
        predictions[method.name] = band.around(_predict(own, split), split.held_out)
    choices = {name: method.choices for name, method in fitted.items() if hasattr(method, "choices")}
    kept = fitted if repeat == 0 else {}
    return Fold(repeat, fold, patients, np.flatnonzero(split.samples), predictions, choices, training.troubles, kept)


def _fit_and_predict(method: Method, split: Split) -> Floats:
    return _predict(deepcopy(method).fit(split.training), split)


def _predict(method: Method, split: Split) -> Floats:
    predicted = np.asarray(method.predict(split.shown_to(method)), float)
    if predicted.shape != split.held_out.levels.shape or not np.isfinite(predicted).all():
        raise InputError(f"The method '{method.name}' must predict one finite number for each sample.")
    return predicted
