"""First-order conditional estimation with interaction."""

from contextlib import suppress

import numpy as np
from scipy.optimize import minimize
from tqdm import tqdm

from pkutils.arrays import Floats
from pkutils.data import Events
from pkutils.errors import InputError
from pkutils.kinetics.design import typical_values
from pkutils.kinetics.fixed_effects import FixedEffects
from pkutils.kinetics.least_squares import fit_least_squares, require_levels
from pkutils.kinetics.mixed.problem import Point, Problem
from pkutils.kinetics.mixed.results import MixedFit
from pkutils.kinetics.model import Error, Model
from pkutils.kinetics.prediction import Predictor, conform
from pkutils.kinetics.results import scale_error
from pkutils.parallel import progress_bar, small_matrices

_REACH = 1.0  # how far one round may move a coordinate
_ROUNDS = 30
_SETTLED = 1e-3  # of the objective


@small_matrices()
def fit_foce(
    model: Model, events: Events, starts: int = 4, estimate: bool = True, tolerance: float = _SETTLED
) -> MixedFit:
    """If the model file's start fails or strays far, and `starts` allows, others follow from a least-squares fit."""
    events = conform(events, model)
    if not model.is_mixed:
        raise InputError("FOCE-I needs a random effect. Give at least one parameter an omega.")
    if model.by_occasion and estimate and not events.occasions.any():
        raise InputError(
            f"The model has an iov, but no patient in {events.source.name} has two occasions. Add an OCC column."
        )
    model = (
        with_error(model, events).replace(typical=typical_values(model, events))
        if estimate
        else with_error(model, events)
    )
    predictor = Predictor(model, events)
    problem = Problem(predictor if estimate else Predictor(_with_zeros_fixed(model), events))
    used = problem.layout.used
    if estimate:
        require_levels(events, int((used & (events.levels > 0)).sum()), model)

    with np.errstate(all="ignore"):
        if not (estimate and problem.names):
            point, converged = problem.at(problem.start), True
        else:
            point, converged = _fit_from(problem, problem.start, tolerance)
            strayed = np.abs(point.x - problem.start)[: len(problem.fixed.names)].max(initial=0) > np.log(3)
            if starts > 1 and (strayed or not converged or problem.on_bounds(point.x)):
                for start in _other_starts(problem, point)[: starts - 1]:
                    other, settled = _fit_from(problem, start, tolerance)
                    if other.value < point.value - 0.01 or (settled > converged and other.value < point.value + 0.01):
                        point, converged = other, settled
    if not np.isfinite(point.value):
        raise InputError("The model's starting values give no finite likelihood. Check its effects, units and scale.")

    fitted = problem.model(point.x) if estimate else model
    off_scale = scale_error(
        events.levels[used],
        predictor()[used],
        predictor(*problem.fixed.split(point.x[: len(problem.fixed.names)]))[used],
    )
    left_out = {"at 0 or before any dose": events.level_count - int(used.sum())}
    on_bounds = problem.on_bounds(point.x) if estimate else ()
    return MixedFit(
        fitted, "FOCE-I", point.value, converged, on_bounds, off_scale, int(used.sum()), left_out, problem, point
    )


def with_error(model: Model, events: Events) -> Model:
    """A model that states no residual error starts with both kinds."""
    if model.error.additive or model.error.proportional or model.error.log:
        return model
    positive = events.levels[events.levels > 0]
    return model.replace(
        error=Error(additive=0.05 * float(np.median(positive)) if len(positive) else 0.0, proportional=0.2)
    )


def with_variability(model: Model, pooled: Model | None = None) -> Model:
    """A model without random effects gets one on each of CL, V, V2 and KA, at its `pooled` estimates if given."""
    if model.is_mixed:
        return model
    varied = (pooled or model).replace(error=model.error)
    for name in [name for name in ("CL", "V", "V2", "KA") if name in model.parameters]:
        varied = varied.with_parameter(name, omega=0.4)
    return varied


def _with_zeros_fixed(model: Model) -> Model:
    """A fit nudges a LAG or C0 of 0 so that it can move. An evaluation must not."""
    for name in [name for name, parameter in model.parameters.items() if parameter.value == 0]:
        model = model.with_parameter(name, fixed=True)
    return model


def _fit_from(problem: Problem, start: Floats, tolerance: float) -> tuple[Point, bool]:
    point, converged = _descend(problem, problem.at(start), tolerance)
    if (twin := problem.fixed.unflipped(point.x)) is not None:
        return _descend(problem, problem.at(_with_ordinary_variances(problem, twin)), tolerance)
    return point, converged


def _other_starts(problem: Problem, found: Point) -> list[Floats]:
    predictor, starts = problem.layout.predictor, [found.x[: len(problem.fixed.names)]]
    with suppress(InputError):  # too few uncensored levels
        pooled = fit_least_squares(predictor.model, predictor.events).model
        starts.insert(0, FixedEffects(Predictor(pooled, predictor.events), all_logged=True).start)
    return [_with_ordinary_variances(problem, start) for start in starts]


def _with_ordinary_variances(problem: Problem, fixed_effects: Floats) -> Floats:
    return np.clip(np.append(fixed_effects, problem.variances.ordinary), problem.lower, problem.upper)


def _descend(problem: Problem, best: Point, tolerance: float) -> tuple[Point, bool]:
    """Rounds of L-BFGS-B, each scaled afresh and kept near its start, so that no wild step loses the modes."""
    if not np.isfinite(best.value):
        return best, False
    with progress_bar("FOCE-I") as progress:
        for _ in range(_ROUNDS):
            before = best
            best, flat = _round(problem, best, tolerance, progress)
            stalled = before.value - best.value < tolerance
            if flat or (stalled and _gain_in_sight(problem, best) < max(tolerance, 0.05)):
                return best, True
            if stalled:  # at a kink, such as a lag time passing a sample, where the gradient misleads
                before, best = best, _best_neighbour(problem, best)
                if before.value - best.value < max(tolerance, 0.01):
                    return best, True
    return best, False


def _best_neighbour(problem: Problem, point: Point) -> Point:
    for step in np.diag(0.5 / np.sqrt(problem.curvature(point))):
        for length in (1, -1, 3, -3):
            tried = problem.at(np.clip(point.x + length * step, problem.lower, problem.upper), point)
            point = tried if tried.value < point.value else point
    return point


def _gain_in_sight(problem: Problem, point: Point) -> float:
    """The most that a Newton step in one coordinate promises."""
    gradient = point.scores.sum(axis=0)
    blocked = np.where(gradient > 0, point.x - problem.lower, problem.upper - point.x) < 1e-6
    return float((gradient**2 / (2 * problem.curvature(point)))[~blocked].max(initial=0))


def _round(problem: Problem, origin: Point, tolerance: float, progress: tqdm) -> tuple[Point, bool]:
    scale, best = np.sqrt(problem.curvature(origin)), origin

    def objective(z: Floats) -> tuple[float, Floats]:
        nonlocal best
        point = problem.at(origin.x + z / scale, best) if z.any() else origin
        progress.update()
        gradient = point.scores.sum(axis=0) / scale
        if not (np.isfinite(point.value) and np.isfinite(gradient).all()):
            return best.value + 1e3 * (1 + float(z @ z)), 2e3 * z
        best = point if point.value < best.value else best
        return point.value, gradient

    low, high = np.maximum(problem.lower - origin.x, -_REACH), np.minimum(problem.upper - origin.x, _REACH)
    far = _gain_in_sight(problem, origin) > 50
    options = {
        "maxcor": 30,
        "ftol": 0.01 * tolerance / max(abs(origin.value), 1),
        "gtol": np.sqrt(tolerance) / 10,
        "maxls": 8,
    }
    options["maxiter"] = 8 if far else 20 + 4 * len(scale)
    minimize(
        objective,
        0 * scale,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([low, high]) * scale[:, None],
        options=options,
    )
    return best, _gain_in_sight(problem, best) < tolerance / 100
